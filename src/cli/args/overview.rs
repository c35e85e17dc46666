//! The first pages of help, which group the commands. The parser would list them all as one.

use clap::CommandFactory;

use super::commands::Cli;

const GROUPS: [(&str, &[&str]); 4] = [
    ("Files and pipes", &["encrypt", "decrypt", "edit"]),
    ("Folders", &["backup", "restore", "prune", "pack", "unpack", "list"]),
    ("Keys", &["keygen", "pubkey", "rekey"]),
    ("Checks and tools", &["verify", "inspect", "repair", "self-test", "bench", "completions"]),
];

/// The commands that the short page describes. The other commands are only named.
const EVERYDAY: [&str; 9] =
    ["encrypt", "decrypt", "edit", "backup", "restore", "pack", "unpack", "verify", "keygen"];
const SHORT_PAGE_END: &str = "
Examples:
  aegis-enc encrypt report.pdf          # asks for a passphrase
  aegis-enc decrypt report.pdf.aegis

`aegis-enc --help` describes every command, and `aegis-enc COMMAND -h` one.
";

/// The parser, with its page of help. With no arguments at all, that page fits 80 by 24.
pub(super) fn parser(is_bare: bool) -> clap::Command {
    let cli = Cli::command();
    let body = if is_bare { short_page(&cli) } else { whole_page(&cli) };
    cli.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n{body}"))
}

fn whole_page(cli: &clap::Command) -> String {
    let header = cli.get_styles().get_header();
    let mut page = String::new();
    for (title, names) in GROUPS {
        page += &format!("\n{header}{title}:{header:#}\n{}", describe(cli, names));
    }
    page + &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}")
}

fn short_page(cli: &clap::Command) -> String {
    let all = GROUPS.iter().flat_map(|(_, names)| names.iter().copied());
    let others: Vec<&str> = all.filter(|name| !EVERYDAY.contains(name)).collect();
    format!("\n{}\nAlso: {}\n{SHORT_PAGE_END}", describe(cli, &EVERYDAY), others.join(" "))
}

/// A line for each of these commands.
fn describe(cli: &clap::Command, names: &[&str]) -> String {
    let literal = cli.get_styles().get_literal();
    let mut lines = String::new();
    for name in names {
        let about = cli.find_subcommand(name).and_then(clap::Command::get_about);
        lines += &format!("  {literal}{name:<13}{literal:#}{}\n", about.expect("each has one"));
    }
    lines
}
