//! The REPL, as someone at a terminal uses it.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, tcgetattr};

use super::terminal::Terminal;
use super::{Check, Desk};

pub const CHECKS: &[Check] = &[
    (
        "the REPL keeps definitions, and outlives errors",
        definitions,
    ),
    ("the REPL does so with the collector stressed", |desk| {
        keeps_definitions(desk, &[("BRAID_GC_STRESS", "1")])
    }),
    ("the REPL keeps its history between runs", history),
    ("the REPL completes names and members", completion),
    ("Ctrl-C at the REPL stops a loop or a wait", interruption),
    ("Ctrl-C at the REPL stops what is in the way", obstruction),
    ("an entry reads the terminal, but not after Ctrl-C", reading),
    ("the REPL reports a deadlock and carries on", deadlock),
    ("background tasks run at the prompt", background),
    ("an idle prompt uses no CPU", idle),
    ("leaving the REPL puts the terminal back", leaving),
    ("the REPL's colour follows NO_COLOR", colour),
];

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

const DECLARE: [&str; 3] = ["var total = 40", "var total = 40", "let total = 40"];

fn start(desk: &Desk) -> Terminal {
    Terminal::start(desk, &[], &[("NO_COLOR", "1")])
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

fn definitions(desk: &Desk) {
    keeps_definitions(desk, &[]);
}

fn keeps_definitions(desk: &Desk, variables: &[(&str, &str)]) {
    let mut repl = Terminal::start(desk, &["repl"], variables);
    repl.enter(desk.pick(DECLARE));
    repl.enter(desk.pick([
        "def more(n) {\n  return total + n\n}",
        "var more = { |n|\n  total + n\n}",
        "def more n\n  (total + n)\n",
    ]));
    let call = desk.pick(["more(2)", "more.value:2", "more 2"]);
    assert_eq!(repl.enter(call), "=> 42");
    assert_has(&repl.enter(")"), "<repl>:1:1");
    assert_has(
        &repl.enter(desk.pick(["more(nil)", "more.value:nil", "more nil"])),
        "total + n",
    );
    repl.enter("total = 1");
    assert_eq!(repl.enter(call), "=> 3");
    repl.enter(desk.pick([
        "var total = total + 4",
        "var total = total + 4",
        "let total = (total + 4)",
    ]));
    assert_eq!(repl.enter(call), "=> 7");
    repl.enter(desk.pick([
        "class Box {\n  size() { return total }\n}",
        "Box <- {\n  size -> { total }\n}",
        "class Box\n  pub def size _self\n    total\n",
    ]));
    assert_eq!(
        repl.enter(desk.pick(["Box().size()", "Box.new.size", "Box().size()"])),
        "=> 5"
    );
    assert_eq!(repl.enter("nil"), "");
    assert_eq!(repl.enter("(1 +\n2)"), "=> 3");
    // The next prompt starts on a new line, so as not to erase this.
    repl.submit(desk.pick([
        "print(6 * 7)",
        "[IO]Stdout.write:'4' + '2'; nil",
        "print (6 * 7)",
    ]));
    assert!(repl.expect(&" ".repeat(200)).ends_with("42"));
    repl.prompt();
    assert_eq!(
        repl.enter(desk.pick([
            "'a\nb'.length()",
            "'a\nb'.length",
            "let s = |-\n  a\n  b\n\ns.len"
        ])),
        "=> 3"
    );
    let text = desk.pick(["'é'", "'é'", "\"é\""]);
    assert_eq!(repl.enter(text), format!("=> {text}"));
}

fn history(desk: &Desk) {
    let mut repl = start(desk);
    repl.enter("(6 *\n7)");
    repl.press(CTRL_D);
    assert!(repl.finish().0.success());
    assert_eq!(start(desk).enter(UP), "=> 42");
}

fn completion(desk: &Desk) {
    let mut repl = start(desk);
    repl.enter(desk.pick(DECLARE));
    assert_eq!(repl.enter("(tota\t + 2)"), "=> 42");
    repl.enter(desk.pick([
        "var word = 'ab'\nimport json",
        "var word = 'ab'",
        "let word = \"ab\"\nimport json",
    ]));
    let cases = desk.pick([
        [
            ("word.upp\t()", "'AB'"),
            ("json.enco\t([1])", "'[1]'"),
            ("is_stri\t(word)", "true"),
        ],
        [
            ("word.uppe\t", "'AB'"),
            ("JSON.pars\t'[1]'", "#(1)"),
            ("word.class == Strin\t", "true"),
        ],
        [
            ("word.uppe\t()", "\"AB\""),
            ("json.enco\t([1])", "\"[1]\""),
            ("type(tupl\t(), Tupl\t)", "true"),
        ],
    ]);
    for (keys, shown) in cases {
        assert_eq!(repl.enter(keys), format!("=> {shown}"), "after {keys:?}");
    }
}

fn interruption(desk: &Desk) {
    let endless = desk.pick([
        &[
            "echo 6 * 7; while true { total++ }",
            "echo 6 * 7; while true { catch { total++ } }",
            "import os; echo 6 * 7; os.sleep(1000)",
        ][..],
        &[
            "(6 * 7).print; { true }.whileDo:{ total = total + 1 }",
            "(6 * 7).print; Async.sleep:1000000",
            "Async.gather:#( { (6 * 7).print; { true }.whileDo:{ 1 } } )",
        ],
        &[
            "if true\n  echo (6 * 7)\n  while true\n    total = (total + 1)\n",
            "if true\n  echo (6 * 7)\n  while true\n    try\n      total = (total + 1)\n    catch _\n      nil\n",
            "if true\n  import time\n  echo (6 * 7)\n  time.sleep 1000\n",
            "strand.fork do\n  echo (6 * 7)\n  while true\n    nil\n",
        ],
    ]);
    for mode in ["eager", "off"] {
        let mut repl = Terminal::start(desk, &[], &[("BRAID_JIT", mode), ("NO_COLOR", "1")]);
        repl.enter(desk.pick(DECLARE));
        for code in endless {
            repl.submit(code);
            repl.expect("42\n");
            repl.press(CTRL_C);
            assert!(repl.prompt().ends_with("interrupted"));
            assert_eq!(repl.enter("(total >= 40)"), "=> true");
        }
        // At a prompt, it only drops what has been typed.
        repl.enter("(1 +");
        repl.press(CTRL_C);
        assert!(!repl.prompt().contains("interrupted"));
        assert_eq!(repl.enter("2"), "=> 2");
    }
}

/// Zuri has no cleanups or background strands, but can catch the interruption and wait again.
fn obstruction(desk: &Desk) {
    let mut repl = start(desk);
    repl.submit(desk.pick([
        "import os; catch { echo 6 * 7; os.sleep(1000) }; echo 6 * 8; os.sleep(1000)",
        "{ (6 * 7).print; Async.sleep:1000000 }.finally:{ (6 * 8).print; Async.sleep:1000000 }",
        "try\n  echo (6 * 7)\n  while true\n    nil\nfinally\n  import time\n  echo (6 * 8)\n  time.sleep 1000\n",
    ]));
    repl.expect("42\n");
    repl.press(CTRL_C);
    repl.expect("48\n");
    if desk.pick([false, true, true]) {
        repl.press(CTRL_C);
    }
    assert!(repl.prompt().ends_with("interrupted"));
    if let Some(hog) = desk.pick([
        None,
        None,
        Some("strand.spawn do\n  echo (7 * 7)\n  while true\n    nil\n"),
    ]) {
        repl.submit(hog);
        repl.expect("49\n");
        repl.press(CTRL_C);
        repl.prompt();
    }
    assert_eq!(repl.enter("(1 + 2)"), "=> 3");
}

fn reading(desk: &Desk) {
    let mut repl = start(desk);
    let read = desk.pick([
        "import io; echo 6 * 7; io.readline().length()",
        "(6 * 7).print; [IO]Stdin.readLine.length",
        "(echo(6 * 7) || shell.stdin.next().chomp().len)",
    ]);
    for (keys, ending) in [(CTRL_C, "interrupted"), ("abc\r", "=> 3")] {
        repl.submit(read);
        repl.expect("42\n");
        repl.press(keys);
        assert!(repl.prompt().ends_with(ending));
        assert_eq!(repl.enter("(1 + 1)"), "=> 2");
    }
}

fn deadlock(desk: &Desk) {
    let mut repl = start(desk);
    let stuck = desk.pick([
        "import isolate; isolate.channel().recv()",
        "Channel.new.receive",
        "strand.channel()[1].next()",
    ]);
    for _ in 0..2 {
        assert_has(&repl.enter(stuck), "deadlock: ");
    }
    assert_eq!(repl.enter("(1 + 2)"), "=> 3");
}

/// Starts a task that waits until a file exists, and then runs `finally`. It uses a variable of an earlier entry.
fn spawn_watcher(desk: &Desk, repl: &mut Terminal, finally: [&str; 3]) {
    repl.enter(desk.pick(DECLARE));
    let code = desk.pick([
        "import os; import isolate\nvar watcher = isolate.spawn(@{ while !file('go').exists() os.sleep(0.002); FINALLY })",
        "var watcher = Task.spawn:{ { !([IO]File.exists?:'go') }.whileDo:{ Async.sleep:2 }; FINALLY }",
        "import fs time\nlet watcher = strand.spawn do\n  while !fs.exists(\"go\")\n    time.sleep 0.002\n  FINALLY\n",
    ]);
    repl.enter(&code.replace("FINALLY", desk.pick(finally)));
}

fn background(desk: &Desk) {
    let mut repl = start(desk);
    spawn_watcher(
        desk,
        &mut repl,
        [
            "echo total + 2; return 7",
            "(total + 2).print; 7",
            "echo (total + 2)\n  7",
        ],
    );
    repl.press("watcher.jo");
    repl.expect("watcher.jo");
    desk.write("go", "");
    // The line that was being typed is drawn again, beneath the output.
    repl.expect("42\n");
    repl.expect("watcher.jo");
    assert_eq!(repl.enter(desk.pick(["in()", "in", "in()"])), "=> 7");
    if let Some(code) = desk.pick([None, Some("(Worker.start:{ total + 1 }).join"), None]) {
        assert_eq!(repl.enter(code), "=> 41");
    }
}

/// Waits until no thread has been switched to or from for a while. One that spun or polled would never get there.
fn idle(desk: &Desk) {
    let mut repl = start(desk);
    repl.enter(desk.pick([
        "import isolate; var c = isolate.channel(); var t = isolate.spawn(@{ return c.recv() })",
        "var c = Channel.new; var t = Task.spawn:{ c.receive }",
        "let s r = strand.channel()\nlet t = strand.spawn do r.next()",
    ]));
    let activity = || {
        let threads = fs::read_dir(format!("/proc/{}/task", repl.child.id()))
            .unwrap()
            .flatten();
        let status: String = threads
            .flat_map(|thread| fs::read_to_string(thread.path().join("status")))
            .collect();
        status
            .lines()
            .filter(|line| line.contains("ctxt_switches") || line.starts_with("State"))
            .collect::<String>()
    };
    let is_still = |_| {
        let before = activity();
        std::thread::sleep(std::time::Duration::from_millis(300));
        !before.contains("running") && activity() == before
    };
    assert!((0..100).any(is_still));
    repl.enter(desk.pick(["c.send(7)", "c.send:7", "s.put 7"]));
    assert_eq!(
        repl.enter(desk.pick(["t.join()", "t.join", "t.join()"])),
        "=> 7"
    );
}

fn leaving(desk: &Desk) {
    let is_restored = |repl: &Terminal| {
        tcgetattr(&*repl.pty)
            .unwrap()
            .local_modes
            .contains(LocalModes::ECHO)
    };
    let mut repl = start(desk);
    repl.submit(desk.pick(["import os; os.exit(3)", "Runtime.exit:3", "exit 3"]));
    assert_eq!(repl.finish().0.code(), Some(3));

    let mut repl = start(desk);
    assert!(!is_restored(&repl));
    kill_process(Pid::from_child(&repl.child), Signal::TERM).unwrap();
    assert!(!repl.finish().0.success() && is_restored(&repl));

    let mut repl = start(desk);
    repl.enter(desk.pick([
        "import os; os.at_exit(@{ echo 6 * 7 })",
        "",
        "strand.spawn do\n  try\n    strand.channel()[1].next()\n  finally\n    echo (6 * 7)\n",
    ]));
    repl.submit("exit");
    let (status, last) = repl.finish();
    assert!(
        status.success() && last.contains(desk.pick(["42", "", "42"])),
        "{status}: {last}"
    );

    // In Do, an exit ends only its own strand.
    if desk.pick([true, true, false]) {
        let mut repl = start(desk);
        spawn_watcher(desk, &mut repl, ["os.exit(4)", "Runtime.exit:4", ""]);
        desk.write("go", "");
        assert!(repl.finish().0.code() == Some(4) && is_restored(&repl));
    }
}

fn colour(desk: &Desk) {
    const RED: &str = "\x1b[31m";
    assert_has(&Terminal::start(desk, &[], &[]).enter(")"), RED);
    assert!(!start(desk).enter(")").contains(RED));
}
