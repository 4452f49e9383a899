use std::path::PathBuf;

use clap::Parser;

/// Runs a Zuri program.
#[derive(Parser)]
#[command(
    name = "zuri",
    version,
    override_usage = "zuri [run] [PATH] [ARGUMENTS]...\n       zuri test [TARGET] [OPTIONS]"
)]
struct Options {
    /// A file or a folder with an index.zu, and then the program's own arguments
    #[arg(value_name = "PATH", required = true, trailing_var_arg = true)]
    words: Vec<String>,
}

fn main() {
    let mut words = Options::parse().words.into_iter().peekable();
    if words.next_if_eq("test").is_some() {
        zuri::test(words.collect());
    }
    words.next_if_eq("run");
    let path = words.next().map_or(PathBuf::from("."), PathBuf::from);
    zuri::run(&path, words.collect())
}
