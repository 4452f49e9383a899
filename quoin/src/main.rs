//! The `qn` command.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use quoin::program;
use shared_runtime::driver::Debugging;

/// Runs Quoin programs on the Braid runtime.
#[derive(Parser)]
#[command(name = "qn", version, arg_required_else_help = true)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,

    /// Run this code instead of a file, and print its value unless that is nil
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true)]
    eval: Option<String>,

    /// The program's file, then the words that it gets from `Runtime.arguments`
    #[arg(value_name = "FILE", trailing_var_arg = true, required_unless_present = "eval")]
    words: Vec<String>,

    #[command(flatten)]
    debugging: Debugging,
}

#[derive(Subcommand)]
enum Command {
    /// Load each .qn file in a folder, in order of name, and run the suites that they define
    Test {
        /// A folder, or one file
        #[arg(default_value = "tests")]
        path: PathBuf,

        #[command(flatten)]
        debugging: Debugging,
    },
}

/// After a flag, `test` is parsed as a file's name. This puts it first, where it is the command.
fn parse() -> Arguments {
    let arguments = Arguments::parse();
    let mut words: Vec<_> = std::env::args_os().collect();
    let place = words.len() - arguments.words.len();
    if arguments.eval.is_some()
        || arguments.words.first().is_none_or(|first| first != "test")
        || words[place - 1] == "--"
    {
        return arguments;
    }
    words[1..=place].rotate_right(1);
    Arguments::parse_from(words)
}

fn main() {
    program::serve_parent_if_asked();
    let Arguments { command, eval, mut words, debugging } = parse();
    if let Some(Command::Test { path, debugging }) = command {
        debugging.apply();
        program::run_tests(&path);
    }
    debugging.apply();
    match eval {
        Some(code) => program::run_code(&code, words),
        None => program::run_file(PathBuf::from(words.remove(0)), words),
    }
}
