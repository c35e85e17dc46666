//! The first page of help, which groups the commands. The parser would list them all as one.

use clap::CommandFactory;

use super::commands::Cli;

const GROUPS: [(&str, &[&str]); 4] = [
    ("Files and pipes", &["encrypt", "decrypt", "edit"]),
    ("Folders", &["backup", "pack", "list", "unpack", "prune"]),
    ("Keys", &["keygen", "pubkey", "rekey"]),
    ("Checks and tools", &["verify", "inspect", "repair", "self-test", "bench", "completions"]),
];

pub(super) fn parser() -> clap::Command {
    let cli = Cli::command();
    let (header, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let mut page = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        page += &format!("\n{header}{title}:{header:#}\n");
        for name in names {
            let about = cli.find_subcommand(name).and_then(clap::Command::get_about);
            page += &format!("  {literal}{name:<13}{literal:#}{}\n", about.expect("each has one"));
        }
    }
    page += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    cli.help_template(page)
}
