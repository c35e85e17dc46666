//! The help, and mistakes with redirections and devices. Other mistakes are in `tests/portable`.

use crate::sandbox::Sandbox;

#[test]
fn an_option_that_a_stream_or_device_rules_out_is_never_ignored() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.sh("mkdir d").ok();
    for (arguments, message) in [
        ("encrypt -k k --output-dir d < pw", "cannot name the output"),
        ("encrypt -k k <(cat pw)", "cannot name the output"),
        ("encrypt -k k /dev/null", "cannot name the output"),
        ("encrypt -k k - - < pw", "only one thing"),
        ("encrypt -k k --rm -o /dev/null pw", "--rm"),
        ("encrypt -k k --rm -o out < pw", "--rm"),
        ("rekey -k k --new-key other - < f.aegis", "standard input"),
    ] {
        sandbox.refuses(arguments, 2, message).prints("");
    }
}

#[test]
fn short_help_fits_a_screen_and_long_help_has_examples() {
    let sandbox = Sandbox::new();
    let overview = sandbox.run("-h").ok().stdout();
    assert!(
        overview.lines().count() <= 41 && overview.contains("\nFolders:\n  backup "),
        "{overview}"
    );
    for command in crate::docs::commands(&sandbox) {
        assert_eq!(overview.matches(&format!("\n  {command} ")).count(), 1, "{overview}");
        let short = sandbox.run(&format!("{command} -h")).ok().stdout();
        assert!(
            short.lines().count() <= 36 && short.lines().all(|line| line.len() <= 80),
            "{short}"
        );
        let long = sandbox.run(&format!("{command} --help")).ok().stdout();
        assert!(long.contains("Examples:\n"), "{long}");
    }
}
