//! `onset --help`, with the commands grouped by who uses them.

use clap::Command;

/// The first command of each group, and its heading.
const GROUPS: [(&str, &str); 6] = [
    ("demo", "For everyone"),
    ("ci", "For a team's CI"),
    ("test", "For the engineer"),
    ("gate", "For the gatekeeper"),
    ("run", "For the operator of the nightly job"),
    ("sql", "For scripts"),
];

pub fn grouped(cli: Command) -> Command {
    let bare = cli
        .get_subcommands()
        .map(|it| Command::new(&*it.get_name().to_owned().leak()).about(it.get_about().cloned().unwrap_or_default()));
    let list = Command::new("onset").subcommands(bare).disable_help_subcommand(true).max_term_width(120);
    let (list, heading) = (list.help_template("{subcommands}").render_help(), *cli.get_styles().get_header());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (plain, styled) in list.to_string().lines().zip(list.ansi().to_string().lines()) {
        let group = GROUPS.iter().find(|group| plain.starts_with(&format!("  {} ", group.0)));
        template.extend(group.map(|group| format!("\n{heading}{}:{heading:#}\n", group.1)));
        template += &format!("{styled}\n");
    }
    cli.help_template(format!("{template}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"))
}
