//! The `qn` command.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use quoin::program;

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
}

#[derive(Subcommand)]
enum Command {
    /// Load each .qn file in a folder, in order of name, and run the suites that they define
    Test {
        /// A folder, or one file
        #[arg(default_value = "tests")]
        path: PathBuf,
    },
}

fn main() {
    program::serve_parent_if_asked();
    let Arguments { command, eval, mut words } = Arguments::parse();
    match (command, eval) {
        (Some(Command::Test { path }), _) => program::run_tests(&path),
        (None, Some(code)) => program::run_code(&code, words),
        (None, None) => program::run_file(PathBuf::from(words.remove(0)), words),
    }
}
