//! Checks that every language's command has the same habits. Each is written once, with its code in all three.

mod line;
mod repl;
mod scripts;
mod terminal;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::Language;

/// What is claimed, and a function that panics unless it is so.
type Check = (&'static str, fn(&Desk));

pub fn trials(binary: &'static str, language: Language) -> impl Iterator<Item = Trial> {
    let own_checks = match language {
        Language::Zuri => scripts::ZURI_CHECKS,
        _ => &[],
    };
    line::CHECKS
        .iter()
        .chain(repl::CHECKS)
        .chain(scripts::CHECKS)
        .chain(own_checks)
        .map(move |&(claim, check)| {
            Trial::test(format!("command: {claim}"), move || {
                check(&Desk {
                    binary,
                    language,
                    folder: tempfile::tempdir()?,
                });
                Ok(())
            })
        })
}

/// A command, and an empty folder to try it in, which is also the user's home.
struct Desk {
    binary: &'static str,
    language: Language,
    folder: TempDir,
}

/// Variables that would change a command's colours.
const COLOUR_VARIABLES: [&str; 3] = ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE"];

impl Desk {
    /// Chooses among Zuri, Quoin and Do.
    fn pick<T: Copy>(&self, choices: [T; 3]) -> T {
        choices[self.language as usize]
    }

    /// Here and in a command's words, a final `.X` stands for the language's extension.
    fn name(&self, word: &str) -> String {
        word.strip_suffix(".X").map_or(word.to_owned(), |stem| {
            format!("{stem}.{}", self.language.extension())
        })
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(self.name(name));
        fs::create_dir_all(path.with_file_name("")).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(self.binary);
        command
            .args(words.iter().map(|word| self.name(word)))
            .current_dir(&self.folder);
        command.env("HOME", self.folder.path()).env("TERM", "xterm");
        COLOUR_VARIABLES
            .into_iter()
            .for_each(|name| _ = command.env_remove(name));
        command
    }
}
