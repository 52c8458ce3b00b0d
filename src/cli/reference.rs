//! The files of `docs/` that come from the code: the command reference and the JSON Schemas.

use clap::{Arg, Command, CommandFactory};

use super::Cli;
use super::schema::{CONTRACTS, Contract};

const INTRODUCTION: &str = "\
# Commands

<!-- Generated from the code; architecture.md says how to rewrite it. -->

`onset COMMAND --help` prints the same. Results go to standard output, and progress and warnings to standard error. See
also the [exit codes](architecture.md#exit-codes).

| `--format` | Gives |
|---|---|
| `table` | Text that fits the terminal, or `COLUMNS`. A pipe gets whole names. Colour is used only on a terminal, and never under `NO_COLOR` |
| `json` | One object, whose schema is linked under each command. Keys may be added while `schema` stays the same |
| `csv` | The result's main table. A cell that a spreadsheet would take for a formula begins with an apostrophe |
| `markdown` | Text for a bug, a PR comment or a CI summary |

";

/// The path from `docs/` and the content of each generated file.
pub fn generated_docs() -> Vec<(String, String)> {
    let schemas = CONTRACTS.iter().map(|contract| (contract.path(), contract.schema()));
    schemas.chain([("commands.md".into(), commands())]).collect()
}

fn commands() -> String {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut page = format!("{INTRODUCTION}| Command | Does |\n|---|---|\n");
    for command in cli.get_subcommands() {
        page += &format!("| [`{0}`](#onset-{0}) | {1} |\n", command.get_name(), cell(&about(command)));
    }
    page += "\n## Global options\n";
    page += &arguments(cli.get_arguments().filter(|arg| arg.is_global_set()));
    page + &cli.get_subcommands_mut().map(section).collect::<String>()
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn section(command: &mut Command) -> String {
    let usage = command.render_usage().to_string();
    let name = command.get_name();
    let mut text = format!("\n## onset {name}\n\n{}.\n\n```text\n{usage}\n```\n", about(command));
    text += &arguments(command.get_arguments().filter(|arg| !arg.is_global_set() && arg.get_id() != "help"));
    for paragraph in command.get_after_help().map(ToString::to_string).unwrap_or_default().split("\n\n") {
        text += &match paragraph.strip_prefix("Examples:\n") {
            Some(lines) => format!("\n```sh\n{}\n```\n", lines.lines().map(str::trim).collect::<Vec<_>>().join("\n")),
            None => format!("\n{}\n", prose(paragraph)),
        };
    }
    text + &Contract::of(name).map(|contract| format!("\n[JSON Schema]({})\n", contract.path())).unwrap_or_default()
}

fn arguments<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let mut args: Vec<&Arg> = args.filter(|arg| !arg.is_hide_set()).collect();
    args.sort_by_key(|arg| !arg.is_positional());
    let row = |arg: &Arg| format!("| `{}` | {} |\n", spelling(arg).replace('|', r"\|"), cell(&meaning(arg)));
    format!("\n| Argument | Meaning |\n|---|---|\n{}", args.into_iter().map(row).collect::<String>())
}

fn spelling(arg: &Arg) -> String {
    arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default() + &arg.to_string()
}

fn meaning(arg: &Arg) -> String {
    let mut text = arg.get_long_help().or(arg.get_help()).map(ToString::to_string).unwrap_or_default();
    let mut add = |label: &str, items: Vec<String>| {
        if arg.get_action().takes_values() && !items.is_empty() {
            text += &format!(" [{label}: {}]", items.join(", "));
        }
    };
    add("values", arg.get_possible_values().iter().map(|value| value.get_name().into()).collect());
    add("default", arg.get_default_values().iter().map(|value| value.to_string_lossy().into()).collect());
    add("also", arg.get_visible_aliases().into_iter().flatten().map(|alias| format!("--{alias}")).collect());
    text
}

fn cell(text: &str) -> String {
    prose(text).replace('|', r"\|").replace('\n', " ")
}

/// Escapes help text for Markdown, but leaves its code spans as they are.
fn prose(text: &str) -> String {
    let escape = |part: &str| part.replace('\\', r"\\").replace('<', r"\<").replace('*', r"\*");
    let parts =
        text.split('`').enumerate().map(|(place, part)| if place % 2 == 0 { escape(part) } else { part.into() });
    parts.collect::<Vec<_>>().join("`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_text_stays_in_its_cell() {
        assert_eq!(cell("a|b <c> *.log\n`*.xml`"), r"a\|b \<c> \*.log `*.xml`");
    }
}
