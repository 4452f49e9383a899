use std::path::PathBuf;

use clap::Parser;
use shared_runtime::driver::Debugging;

/// Runs a Zuri program.
#[derive(Parser)]
#[command(
    name = "zuri",
    version,
    override_usage = "zuri [run] [OPTIONS] [PATH] [ARGUMENTS]...\n       zuri test [TARGET] [OPTIONS]"
)]
struct Options {
    /// A file or a folder with an index.zu, and then the program's own arguments
    #[arg(value_name = "PATH", required = true, trailing_var_arg = true)]
    words: Vec<String>,

    #[command(flatten)]
    debugging: Debugging,
}

fn main() {
    let Options { mut words, mut debugging } = Options::parse();
    let mut first = words.remove(0);
    if first == "test" {
        debugging.take_from(&mut words);
        debugging.apply();
        zuri::test(words);
    }
    if first == "run" {
        debugging.take_leading(&mut words);
        first = if words.is_empty() { ".".into() } else { words.remove(0) };
    }
    debugging.apply();
    zuri::run(&PathBuf::from(first), words)
}
