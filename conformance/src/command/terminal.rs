//! A command on a real pseudo-terminal.

use std::io::{Read, Write};
use std::process::{Child, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use pty_process::blocking::{Command, Pty, open};

use super::Desk;

/// Only to end a hang. No check tests speed.
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// The line editor turns on bracketed paste once it has the terminal, and off as it gives it back.
const EDITING: &str = "\x1b[?2004h";
const DONE_EDITING: &str = "\x1b[?2004l";

pub struct Terminal {
    pub child: Child,
    pub pty: Arc<Pty>,
    output: mpsc::Receiver<Vec<u8>>,
    /// What has been shown since the last thing that was expected.
    unread: String,
}

impl Terminal {
    /// Waits for the first prompt.
    pub fn start(desk: &Desk, words: &[&str], variables: &[(&str, &str)]) -> Terminal {
        let mut terminal = Terminal::launch(desk, words, variables);
        terminal.expect(EDITING);
        terminal
    }

    pub fn launch(desk: &Desk, words: &[&str], variables: &[(&str, &str)]) -> Terminal {
        let (pty, device) = open().unwrap();
        pty.resize(pty_process::Size::new(50, 200)).unwrap();
        let child = Command::from(desk.command(words))
            .envs(variables.iter().copied())
            .spawn(device)
            .unwrap();
        let (pty, (sender, output)) = (Arc::new(pty), mpsc::channel());
        let (reader, mut bytes) = (pty.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(count @ 1..) = (&*reader).read(&mut bytes) {
                _ = sender.send(bytes[..count].to_vec());
            }
        });
        Terminal {
            child,
            pty,
            output,
            unread: String::new(),
        }
    }

    pub fn press(&mut self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for some text, and gives what came before it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let deadline = Instant::now() + TIME_LIMIT;
        loop {
            if let Some((before, after)) = self.unread.clone().split_once(text) {
                self.unread = after.to_owned();
                return before.to_owned();
            }
            match self
                .output
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            {
                Ok(bytes) => self.unread += &String::from_utf8_lossy(&bytes).replace('\r', ""),
                Err(why) => panic!("{why}: expected {text:?}, but saw {:?}", self.unread),
            }
        }
    }

    /// Types some lines, each at its own prompt, and does not wait for the last to run.
    #[track_caller]
    pub fn submit(&mut self, lines: &str) {
        for (index, line) in lines.split('\n').enumerate() {
            if index > 0 {
                self.prompt();
            }
            self.press(&format!("{line}\r"));
            self.expect(DONE_EDITING);
        }
    }

    /// Waits for the next prompt, and gives what was printed before it.
    #[track_caller]
    pub fn prompt(&mut self) -> String {
        self.expect(EDITING).trim().to_owned()
    }

    #[track_caller]
    pub fn enter(&mut self, lines: &str) -> String {
        self.submit(lines);
        self.prompt()
    }

    /// Waits for it to end, and gives the last that it printed.
    pub fn finish(&mut self) -> (ExitStatus, String) {
        loop {
            match self.output.recv_timeout(TIME_LIMIT) {
                Ok(bytes) => self.unread += &String::from_utf8_lossy(&bytes),
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    panic!("it has not ended: {:?}", self.unread)
                }
                Err(_) => return (self.child.wait().unwrap(), std::mem::take(&mut self.unread)),
            }
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
