//! The command line, which has one shape in every language.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::error::ErrorKind;
use clap::{Args, Command, FromArgMatches, Subcommand, ValueHint};
use clap_complete::Shell;

use super::doc::Doc;
use super::{Debugging, Interactive, check, fail, read, repl};
use crate::io::output;
use crate::reference::Reference;
use crate::source::Source;

/// A language's part of its command. Its fields are the flags that only it has.
pub trait FrontEnd: Args {
    /// The command's name.
    const NAME: &str;
    const ABOUT: &str;
    const EXTENSION: &str;
    /// The subcommands that keep their meaning even beside a script of the same name.
    const RESERVED: &[&str];
    const INTERACTIVE: &dyn Interactive;

    /// The file that runs for a path on the command line.
    fn locate(path: &Path) -> PathBuf {
        path.to_owned()
    }

    /// Acts on its own flags, before anything else is asked of it.
    fn configure(&self) {}

    /// Whether the first word names a bundled program, and is to go to `test` with the rest.
    fn names_bundled_program(&self) -> bool {
        false
    }

    /// Compiles a file without running it. An error is ready to print.
    fn check(&self, source: &Arc<Source>) -> Result<(), String>;

    /// What `doc` shows. It may take files to document out of the topics. An error is ready to print.
    fn reference(topics: &mut Vec<String>) -> Result<Reference, String>;

    fn run(self, script: Script) -> !;

    /// Hands the words after `test` to the language's test runner.
    fn test(self, words: Vec<String>) -> !;
}

/// A main program.
pub struct Script {
    pub source: Arc<Source>,
    /// `None` for `-e` and for standard input.
    pub path: Option<PathBuf>,
    /// Whether to print its value, unless that is nil.
    pub prints_value: bool,
    pub arguments: Vec<String>,
}

#[derive(Args)]
struct Start {
    /// Run this code instead of a file, and print its value unless that is nil
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true)]
    eval: Option<String>,
    /// The same as the check command
    #[arg(long)]
    check: bool,
    /// The script, or - for standard input, and then the script's own arguments
    #[arg(value_name = "FILE", trailing_var_arg = true, value_hint = ValueHint::FilePath)]
    words: Vec<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Run a script, which is also what happens with no command
    Run {
        /// The script, and then its own arguments
        #[arg(value_name = "FILE", default_value = ".", hide_default_value = true)]
        #[arg(trailing_var_arg = true, value_hint = ValueHint::FilePath)]
        words: Vec<String>,
    },
    /// Read code, run it and show its value, over and over
    Repl,
    /// Report the errors that can be found without running
    Check {
        /// Files, folders of them, or - for standard input
        #[arg(value_name = "PATH", default_value = ".")]
        paths: Vec<PathBuf>,
    },
    /// Run the tests in tests/ or at a path; choose among them with --filter TEXT
    #[command(disable_help_flag = true)]
    Test {
        #[arg(
            value_name = "PATH",
            trailing_var_arg = true,
            allow_hyphen_values = true
        )]
        #[arg(value_hint = ValueHint::AnyPath)]
        words: Vec<String>,
    },
    /// Show the library's reference
    Doc(Doc),
    /// Print a script that teaches a shell to complete this command
    Completions { shell: Shell },
}

/// The whole of a command's `main`.
pub fn main<F: FrontEnd>() -> ! {
    let matches = parse::<F>(std::env::args_os().collect());
    let (front, mut debugging, mut start): (F, Debugging, Start) =
        (get(&matches), get(&matches), get(&matches));
    let mut action = if matches.subcommand().is_some() {
        get(&matches)
    } else {
        start.implied_action(&front)
    };
    if let Action::Test { words } = &mut action {
        debugging.take_from(words);
    }
    if debugging.explores() && start.eval.is_none() && action.reads_input() {
        let why = "--explore runs a script many times, so it needs a file or -e\n";
        clap::Error::raw(ErrorKind::ArgumentConflict, why).exit();
    }
    debugging.apply();
    front.configure();
    match action {
        Action::Run { words } => match start.eval.map(|code| Source::new("<eval>", &code)) {
            Some(source) if start.check => check::sources(&front, [Ok(source)]),
            Some(source) => front.run(Script {
                source,
                path: None,
                prints_value: true,
                arguments: words,
            }),
            None => run(front, words),
        },
        Action::Repl => repl::run(F::INTERACTIVE, F::NAME),
        Action::Check { paths } => check::paths(&front, &paths),
        Action::Test { words } => front.test(words),
        Action::Doc(doc) => doc.show(F::reference),
        Action::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut whole::<F>(), F::NAME, &mut script);
            output::print(script);
            output::exit(0)
        }
    }
}

const STANDARD_INPUT: &str = "-";

impl Start {
    /// What a command line with no subcommand means.
    fn implied_action(&mut self, front: &impl FrontEnd) -> Action {
        let mut words = std::mem::take(&mut self.words);
        if self.eval.is_some() {
            return Action::Run { words };
        }
        if words.is_empty() && !self.check && io::stdin().is_terminal() {
            return Action::Repl;
        }
        if words.is_empty() {
            words.push(STANDARD_INPUT.to_owned());
        }
        match self.check {
            true => Action::Check {
                paths: words.into_iter().map(PathBuf::from).collect(),
            },
            false if front.names_bundled_program() => Action::Test { words },
            false => Action::Run { words },
        }
    }
}

impl Action {
    fn reads_input(&self) -> bool {
        matches!(self, Action::Repl)
            || matches!(self, Action::Run { words } if words[0] == STANDARD_INPUT)
    }
}

fn run<F: FrontEnd>(front: F, mut words: Vec<String>) -> ! {
    let first = PathBuf::from(words.remove(0));
    let path = (first != Path::new(STANDARD_INPUT)).then(|| F::locate(&first));
    let source =
        read_or_input(path.as_ref().unwrap_or(&first)).unwrap_or_else(|complaint| fail(&complaint));
    front.run(Script {
        source,
        path,
        prints_value: false,
        arguments: words,
    })
}

pub(super) fn read_or_input(path: &Path) -> Result<Arc<Source>, String> {
    if path != Path::new(STANDARD_INPUT) {
        return read(path);
    }
    Source::read_from("<stdin>", io::stdin().lock())
        .map_err(|error| format!("error: cannot read standard input: {error}"))
}

/// The command line that has no subcommand.
fn plain<F: FrontEnd>() -> Command {
    let everywhere =
        Debugging::augment_args(Command::new(F::NAME)).mut_args(|flag| flag.global(true));
    F::augment_args(Start::augment_args(everywhere.next_help_heading(None)))
}

fn whole<F: FrontEnd>() -> Command {
    Action::augment_subcommands(plain::<F>())
        .version(env!("CARGO_PKG_VERSION"))
        .about(F::ABOUT)
        .long_about(None)
        .override_usage(format!("{0} [OPTIONS] [FILE] [ARGUMENTS]...\n       {0} <COMMAND>", F::NAME))
        .after_help("With no file, it starts the REPL at a terminal, and otherwise reads a script from standard input.")
}

/// Tries without subcommands first, so that a script may have the name of one.
fn parse<F: FrontEnd>(line: Vec<OsString>) -> clap::ArgMatches {
    let is_script = |matches: &clap::ArgMatches| {
        let (front, Start { eval, check, words }): (F, Start) = (get(matches), get(matches));
        let Some(first) = words.first().map(String::as_str) else {
            return true;
        };
        !Action::has_subcommand(first) && first != "help"
            || eval.is_some()
            || check
            || front.names_bundled_program()
            || line[line.len() - words.len() - 1] == "--"
            || !F::RESERVED.contains(&first) && F::locate(Path::new(first)).is_file()
    };
    let script = plain::<F>()
        .try_get_matches_from(&line)
        .ok()
        .filter(is_script);
    script.unwrap_or_else(|| whole::<F>().get_matches_from(&line))
}

fn get<T: FromArgMatches>(matches: &clap::ArgMatches) -> T {
    T::from_arg_matches(matches).unwrap_or_else(|error| error.exit())
}
