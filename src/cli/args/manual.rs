//! The sections of the manual that come from the parser's definitions. The test here checks that they
//! are current, and `UPDATE_MANUAL=1 cargo test --lib manual` rewrites them.

use std::{env, fs, io};

use clap::{Arg, Command, CommandFactory};
use clap_mangen::Man;

use super::commands::Cli;

type Render = fn(&Man, &mut dyn io::Write) -> io::Result<()>;

/// The body of a section that clap_mangen renders.
fn rendered(command: &Command, render: Render) -> String {
    let mut bytes = Vec::new();
    render(&Man::new(command.clone()), &mut bytes).unwrap();
    let text = String::from_utf8(bytes).unwrap().replace(r"\*(Aq", r"\(aq");
    let (_, section) = text.split_once("\n.SH ").unwrap();
    let (_, body) = section.split_once('\n').unwrap();
    body.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

fn escaped(text: &str) -> String {
    text.replace('-', r"\-").replace('\'', r"\(aq").replace('~', r"\(ti")
}

/// clap_mangen would list every option, which for `encrypt` takes ten lines.
fn synopsis(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string();
    format!("{}\n", escaped(usage.trim_start_matches("Usage: ")))
}

/// The options that every command takes are described only on the overview.
fn options(command: &Command) -> String {
    let is_shown_elsewhere = |arg: &Arg| arg.is_global_set() || arg.get_id() == "help";
    let is_overview = command.has_subcommands();
    let own = command.clone().mut_args(|arg| {
        let is_hidden = !is_overview && is_shown_elsewhere(&arg);
        // clap_mangen leaves out the one-line help of an option that `-h` does not show.
        arg.hide(is_hidden).hide_short_help(false)
    });
    let mut text = rendered(&own, Man::render_options_section).replace(".br\n\n.br\n", "\n");
    // clap_mangen makes a section of each group of options, and we want subsections.
    for heading in own.get_arguments().filter_map(Arg::get_help_heading) {
        let upper_case = heading.to_uppercase();
        for title in [format!("\"{upper_case}\""), upper_case] {
            text = text.replace(&format!(".SH {title}\n"), &format!(".SS {heading}\n"));
        }
    }
    text
}

fn examples(command: &Command) -> String {
    let help = command.get_after_long_help().unwrap().to_string();
    let (_, rest) = help.split_once("Examples:\n").unwrap();
    let lines = rest.lines().take_while(|line| !line.is_empty());
    let lines: String = lines.map(|line| escaped(line.trim_start()) + "\n").collect();
    format!(".nf\n{lines}.fi\n")
}

fn command_list(command: &Command) -> String {
    let mut text = String::new();
    for subcommand in command.get_subcommands() {
        let name = escaped(subcommand.get_display_name().unwrap());
        let about = escaped(&subcommand.get_about().unwrap().to_string());
        text += &format!(".TP\n\\fB{name}\\fR(1)\n{about}\n");
    }
    text
}

/// Replaces what `page` has under the heading `title`.
fn replace_section(page: &mut String, title: &str, body: &str) {
    let heading = format!("\n.SH {title}\n");
    let start = page.find(&heading).expect(title) + heading.len();
    let len = page[start - 1..].find("\n.SH ").expect("SEE ALSO comes last");
    page.replace_range(start..start + len, body);
}

#[test]
fn the_manual_is_current() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    for command in [&cli].into_iter().chain(cli.get_subcommands()) {
        let name = command.get_display_name().unwrap_or(command.get_name());
        let path = format!("{}/man/{name}.1", env!("CARGO_MANIFEST_DIR"));
        // git may have checked the page out with Windows' line ends.
        let old = fs::read_to_string(&path).expect(&path).replace("\r\n", "\n");
        let mut new = old.clone();
        replace_section(&mut new, "NAME", &rendered(command, Man::render_name_section));
        replace_section(&mut new, "SYNOPSIS", &synopsis(command));
        replace_section(&mut new, "OPTIONS", &options(command));
        replace_section(&mut new, "EXAMPLES", &examples(command));
        if command.has_subcommands() {
            replace_section(&mut new, "COMMANDS", &command_list(command));
        }
        if env::var_os("UPDATE_MANUAL").is_some() {
            fs::write(&path, new).unwrap();
        } else {
            assert!(old == new, "{path} is out of date; run this test with UPDATE_MANUAL=1");
        }
    }
}
