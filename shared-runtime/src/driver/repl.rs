//! The REPL: reads an entry, has a [`Session`] run it, and shows the result.

mod completion;
mod terminal;

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use rustyline::error::ReadlineError;

pub(super) use terminal::leave_editor;

use super::interactive::is_unfinished;
use super::session::Session;
use super::{Error, Interactive, complain, fail};
use crate::io::{output, signal};
use crate::source::Source;
use terminal::Terminal;

/// What people type to leave one REPL or another.
const FAREWELLS: [&str; 5] = ["exit", "quit", ".exit", "$exit", "$quit"];

static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// Whether this process is a REPL.
pub fn is_repl() -> bool {
    IS_RUNNING.load(Ordering::Relaxed)
}

/// `name` is the command's. Without a terminal it reads entries all the same, but shows no prompts.
pub fn run(language: &'static dyn Interactive, name: &str) -> ! {
    IS_RUNNING.store(true, Ordering::Relaxed);
    super::take_over_process(language.dialect());
    let session = Session::start(language, |status| output::exit(status));
    let session = RefCell::new(session.unwrap_or_else(|error| fail(&error.to_string())));
    let terminal = io::stdin()
        .is_terminal()
        .then(|| Terminal::open(name, &session))
        .transpose();
    let mut terminal =
        terminal.unwrap_or_else(|error| fail(&format!("error: cannot use the terminal: {error}")));
    if terminal.is_some() {
        let interrupt = session.borrow().interrupter();
        signal::redirect(signal::SIGINT, move |number| {
            signal::handled(number);
            interrupt();
        });
    }
    loop {
        match read_entry(language, terminal.as_mut()) {
            Ok(entry) if FAREWELLS.contains(&entry.trim()) => break,
            Ok(entry) if entry.trim().is_empty() => {}
            Ok(entry) => {
                terminal
                    .iter_mut()
                    .for_each(|terminal| terminal.remember(entry.trim_end()));
                let result = evaluate(&mut session.borrow_mut(), &entry);
                result.unwrap_or_else(|error| report(&error));
            }
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => break,
            Err(error) => fail(&format!("error: cannot read standard input: {error}")),
        }
    }
    session.borrow_mut().forget_interruptions();
    let closed = session.borrow_mut().close();
    closed.map_or_else(|error| fail(&error.to_string()), |()| output::exit(0))
}

fn read_entry(
    language: &dyn Interactive,
    mut terminal: Option<&mut Terminal>,
) -> rustyline::Result<String> {
    let mut entry = String::new();
    loop {
        let line = match &mut terminal {
            Some(terminal) => terminal.read_line(entry.is_empty()),
            None => io::stdin()
                .lines()
                .next()
                .map_or(Err(ReadlineError::Eof), |line| Ok(line?)),
        };
        match line {
            Err(ReadlineError::Eof) if !entry.is_empty() => return Ok(entry),
            line => entry.extend([&line?, "\n"]),
        }
        if entry.trim().is_empty()
            || FAREWELLS.contains(&entry.trim())
            || !is_unfinished(language, &entry)
        {
            return Ok(entry);
        }
    }
}

fn evaluate(session: &mut Session, entry: &str) -> Result<(), Error> {
    let language = session.language;
    session.forget_interruptions();
    session.evaluate(Source::new("<repl>", entry), complain)?;
    session.perform(move |vm, value| {
        if value.is_nil() {
            Ok(value)
        } else {
            language.show(vm, value)
        }
    })?;
    let shown = session.ask(|_, shown| shown.as_str().map(|text| format!("=> {text}\n")))?;
    output::print(shown.unwrap_or_default());
    output::flush();
    Ok(())
}

fn report(error: &Error) {
    // The terminal has just echoed ^C.
    let fresh_line = if *error == Error::Interrupted {
        "\n"
    } else {
        ""
    };
    complain(&format!("{fresh_line}{error}"));
}
