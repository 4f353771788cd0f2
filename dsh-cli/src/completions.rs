//! `dsh completions`.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory, ValueHint};
use clap_complete::Shell;

use crate::command::CommandLine;
use crate::layers::TEMPLATES;

pub(crate) fn script(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut with_hints(CommandLine::command()), "dsh", &mut script);
    String::from_utf8_lossy(&script).into()
}

fn with_hints(command: Command) -> Command {
    command.mut_args(with_hint).mut_subcommands(with_hints)
}

/// Shells offer files for any value that has no hint. Parsing never sees these changes, so a
/// profile that is not offered is still taken.
fn with_hint(argument: Arg) -> Arg {
    if !argument.get_action().takes_values() || !argument.get_possible_values().is_empty() {
        return argument;
    }
    let name = argument.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str());
    let hint = match name {
        _ if argument.get_long() == Some("profile") => {
            let shipped = TEMPLATES.iter().map(|(name, _)| *name);
            return argument.value_parser(PossibleValuesParser::new(shipped));
        }
        "FOLDER" => ValueHint::DirPath,
        "FILE" | "ID|FILE" | "TASK" => ValueHint::FilePath,
        _ if argument.get_value_hint() == ValueHint::AnyPath => ValueHint::AnyPath,
        _ => ValueHint::Other,
    };
    argument.value_hint(hint)
}
