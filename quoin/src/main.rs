//! The `qn` command.

use std::path::PathBuf;

use clap::Parser;
use quoin::program;

/// Runs Quoin programs on the Braid runtime.
#[derive(Parser)]
#[command(name = "qn", version, arg_required_else_help = true)]
struct Arguments {
    /// Run this code instead of a file, and print its value unless that is nil
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true)]
    eval: Option<String>,

    /// The program's file, then the words that it gets from `Runtime.arguments`
    #[arg(value_name = "FILE [ARGS]", trailing_var_arg = true, required_unless_present = "eval")]
    words: Vec<String>,
}

fn main() {
    program::serve_parent_if_asked();
    let Arguments { eval, mut words } = Arguments::parse();
    match eval {
        Some(code) => program::run_code(&code, words),
        None => program::run_file(PathBuf::from(words.remove(0)), words),
    }
}
