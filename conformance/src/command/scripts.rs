//! Scripts that share a terminal with their children, or change its modes.

use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, tcgetattr};

use super::terminal::Terminal;
use super::{Check, Desk};

pub const CHECKS: &[Check] = &[(
    "a background program that asks at the terminal is not frozen",
    background_prompt,
)];

/// Only Zuri can change the terminal's modes.
pub const ZURI_CHECKS: &[Check] = &[(
    "the terminal's modes are restored after a signal",
    restored_modes,
)];

/// It gets its answer, or else fails at once.
fn background_prompt(desk: &Desk) {
    desk.write("ask", "read answer < /dev/tty");
    desk.write(
        "main.X",
        desk.pick([
            "import os\nos.spawn('sh', ['ask']).wait()\necho 'over'",
            "(Task.spawn:{ [OS]Process.run:#( 'sh' 'ask' ) }).join; 'over'.print",
            "let job = strand.spawn do run sh ask\njob.wait()\necho over",
        ]),
    );
    let mut terminal = Terminal::launch(desk, &["main.X"], &[]);
    terminal.press("secret\r");
    terminal.expect("over");
}

fn restored_modes(desk: &Desk) {
    let echoes = |terminal: &Terminal| {
        let modes = tcgetattr(&*terminal.pty).unwrap().local_modes;
        modes.contains(LocalModes::ECHO)
    };
    desk.write("main.X", "import io\nio.readline('password: ', true)");
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut terminal = Terminal::launch(desk, &["main.X"], &[]);
        while echoes(&terminal) {
            assert!(terminal.child.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        kill_process(Pid::from_child(&terminal.child), signal).unwrap();
        terminal.finish();
        assert!(echoes(&terminal), "echo is off after {signal:?}");
    }
}
