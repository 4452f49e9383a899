//! The line editor, its history, and sharing the terminal with background tasks.

use std::cell::RefCell;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor, ExternalPrinter};

use super::completion::Completion;
use crate::driver::colour;
use crate::driver::session::Session;
use crate::io::{output, terminal};

const HISTORY_ENTRIES: usize = 1000;
/// How many writes by background tasks may be waiting for the editor to show them.
const BACKLOG: usize = 256;
const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l\n";

/// Whether the editor has the terminal.
static IS_EDITING: AtomicBool = AtomicBool::new(false);

pub struct Terminal<'s> {
    editor: Editor<Completion<'s>, FileHistory>,
    /// For an entry's first line, and for the others.
    prompts: [String; 2],
    history: Option<PathBuf>,
    /// Shows text above the line that is being edited.
    printer: Option<flume::Sender<Vec<u8>>>,
}

impl<'s> Terminal<'s> {
    pub fn open(name: &str, session: &'s RefCell<Session>) -> rustyline::Result<Terminal<'s>> {
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .max_history_size(HISTORY_ENTRIES)?;
        let mut editor = Editor::with_config(config.build())?;
        editor.set_helper(Some(Completion(session)));
        let history = std::env::home_dir().map(|home| home.join(format!(".{name}_history")));
        // There is no file at first, and a REPL is of use without one.
        _ = history.as_ref().map(|path| editor.load_history(path));
        let printer = editor
            .create_external_printer()
            .ok()
            .filter(|_| io::stderr().is_terminal());
        let printer = printer.map(start_printer).transpose()?;
        output::print(format!(
            "{name} {} on Braid. Tab completes, Ctrl-C interrupts, and Ctrl-D leaves.\n",
            env!("CARGO_PKG_VERSION")
        ));
        let prompts = [
            format!("{name}> "),
            format!("{} ", ".".repeat(name.len() + 1)),
        ];
        Ok(Terminal {
            editor,
            prompts,
            history,
            printer,
        })
    }

    pub fn read_line(&mut self, is_first: bool) -> rustyline::Result<String> {
        let prompt = &self.prompts[usize::from(!is_first)];
        if let Some((columns, _)) = self.editor.dimensions() {
            // This wraps only after a partial line, which the prompt would otherwise erase.
            output::print(" ".repeat(columns.into()) + "\r");
        }
        output::divert(self.printer.clone());
        let mut read = || self.editor.readline(&(prompt, colour::prompt(prompt)));
        let line = if io::stdin().is_terminal() {
            IS_EDITING.store(true, Ordering::SeqCst);
            let line = terminal::change(io::stdin().as_fd(), read);
            IS_EDITING.store(false, Ordering::SeqCst);
            line.unwrap_or_else(|error| Err(error.into()))
        } else {
            read()
        };
        output::divert(None);
        line
    }

    /// Saves it at once, as the next entry may end the process.
    pub fn remember(&mut self, entry: &str) {
        _ = self.editor.add_history_entry(entry);
        _ = self
            .history
            .as_ref()
            .map(|path| self.editor.append_history(path));
    }
}

fn start_printer(
    mut printer: impl ExternalPrinter + Send + 'static,
) -> io::Result<flume::Sender<Vec<u8>>> {
    let (sender, writes) = flume::bounded::<Vec<u8>>(BACKLOG);
    thread::Builder::new()
        .name("printer".into())
        .spawn(move || {
            while let Ok(mut text) = writes.recv() {
                text.extend(writes.drain().flatten());
                _ = printer.print(String::from_utf8_lossy(&text).into_owned());
            }
        })?;
    Ok(sender)
}

/// For a process that a background task or a signal ends while the editor has the terminal.
pub fn leave_editor() {
    if IS_EDITING.swap(false, Ordering::SeqCst) {
        output::divert(None);
        _ = io::stdout().write_all(END_BRACKETED_PASTE);
    }
}
