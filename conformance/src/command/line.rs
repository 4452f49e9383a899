//! The command line.

use std::fs::File;
use std::process::Command;

use super::{Check, Desk};

pub const CHECKS: &[Check] = &[
    ("--help, --version and a wrong flag", help),
    ("-e prints a value unless it is nil", eval),
    ("a script on standard input", standard_input),
    ("arguments after a script are the script's", arguments),
    ("a script may have the name of a subcommand", shadowing),
    ("a script may start with #!", shebang),
    ("check reports every file and runs none", check),
    ("test filters, sums up and fails", test),
    ("repl reads entries from a pipe", piped_repl),
    ("errors have colour only when it is wanted", colour),
    ("completions for a shell", completions),
];

/// Prints the script's arguments, joined by commas.
const ARGUMENTS: [&str; 3] = [
    "import os\necho ','.join(os.args[2,])\n",
    "(Runtime.arguments.join:',').print\n",
    "shell.stdout.put \"$(\",\".join(shell.args))\\n\"\n",
];

struct Ran {
    status: i32,
    output: String,
    errors: String,
}

fn finish(command: &mut Command) -> Ran {
    let ran = command.output().unwrap();
    let [output, errors] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran {
        status: ran.status.code().unwrap(),
        output,
        errors,
    }
}

impl Desk {
    fn run(&self, words: &[&str]) -> Ran {
        finish(&mut self.command(words))
    }

    fn pipe(&self, input: &str, words: &[&str]) -> Ran {
        finish(
            self.command(words)
                .stdin(File::open(self.write("input", input)).unwrap()),
        )
    }
}

impl Ran {
    #[track_caller]
    fn printed(&self, output: &str) {
        assert_eq!((self.status, &*self.output, &*self.errors), (0, output, ""));
    }

    #[track_caller]
    fn ended(&self, status: i32, parts: &[&str]) -> &Ran {
        let all = format!("{}{}", self.output, self.errors);
        assert!(
            self.status == status && parts.iter().all(|part| all.contains(part)),
            "{}: {all}",
            self.status
        );
        self
    }
}

fn help(desk: &Desk) {
    desk.run(&["--help"])
        .ended(0, &["Usage:", "--eval", "--seed", "  check ", "  test "]);
    desk.run(&["help"]).ended(0, &["Usage:", "  repl "]);
    desk.run(&["test", "--help"]).ended(0, &["--filter"]);
    let name = desk.pick(["zuri", "qn", "dolang"]);
    desk.run(&["--version"])
        .printed(&format!("{name} {}\n", env!("CARGO_PKG_VERSION")));
    desk.run(&["--no-such-flag"]).ended(2, &["--no-such-flag"]);
    desk.run(&["absent.X"]).ended(1, &["cannot read absent."]);
}

fn eval(desk: &Desk) {
    desk.run(&["-e", "(6 * 7)"]).printed("42\n");
    desk.run(&["-e", "nil"]).printed("");
    desk.run(&["-e", desk.pick(ARGUMENTS), "test", "-x"])
        .printed("test,-x\n");
    desk.run(&["-e", "(6 *"]).ended(1, &["<eval>:1:"]);
}

fn standard_input(desk: &Desk) {
    let saved = format!(
        "\u{feff}{}",
        desk.pick(ARGUMENTS).trim_end().replace('\n', "\r\n")
    );
    desk.pipe(&saved, &[]).printed("\n");
    desk.pipe(&saved, &["-", "é", "-b"]).printed("é,-b\n");
    desk.pipe(&saved, &["--explore", "2"])
        .ended(2, &["needs a file"]);
    desk.pipe("\n(6 *", &[]).ended(1, &["<stdin>:2:"]);
}

fn arguments(desk: &Desk) {
    desk.write("a.X", desk.pick(ARGUMENTS));
    for start in [
        &["a.X"][..],
        &["run", "a.X"],
        &["--seed", "1", "run", "a.X"],
        &["run", "--seed=1", "a.X"],
    ] {
        desk.run(&[start, &["check", "--help", "--seed", "x"]].concat())
            .printed("check,--help,--seed,x\n");
    }
}

fn shadowing(desk: &Desk) {
    desk.write("check", desk.pick(ARGUMENTS));
    desk.run(&["check", "a"]).printed("a\n");
    desk.write("test", desk.pick(ARGUMENTS));
    desk.run(&["--", "test", "a"]).printed("a\n");
    desk.run(&["run", "test", "a"]).printed("a\n");
}

fn shebang(desk: &Desk) {
    let folder = std::path::Path::new(desk.binary).with_file_name("");
    desk.write(
        "text",
        &format!(
            "#!/usr/bin/env {}\n{}",
            desk.language.binary(),
            desk.pick(ARGUMENTS)
        ),
    );
    // A file that this process has had open for writing may be busy, while other threads start programs.
    let mut shell = Command::new("sh");
    shell
        .args([
            "-c",
            "cp text tool && chmod +x tool && PATH=$0 ./tool -e test",
        ])
        .arg(folder);
    finish(shell.current_dir(&desk.folder)).printed("-e,test\n");
}

fn check(desk: &Desk) {
    desk.write("code/good.X", desk.pick(ARGUMENTS));
    desk.write("code/notes.txt", "(");
    desk.write("code/.hidden/bad.X", "(");
    for words in [
        &["check", "code/good.X"][..],
        &["--check", "code/good.X"],
        &["check", "code"],
        &["check"],
    ] {
        desk.run(words).printed("");
    }
    desk.write("code/one.X", "(");
    desk.write("code/deep/two.X", "\n(");
    desk.run(&["check", "code", "absent.X"])
        .ended(1, &["code/one.", "code/deep/two.", "cannot read absent."]);
    desk.pipe("(", &["check", "-"]).ended(1, &["<stdin>:1:"]);
    desk.run(&["--check", "-e", "nil"]).printed("");
    desk.write("empty/notes.txt", "");
    desk.run(&["check", "empty"]).ended(1, &["there is no ."]);
}

fn test(desk: &Desk) {
    desk.run(&["test"]).ended(1, &["tests"]);
    let tests = desk.pick([
        "import test { * }\nit('adds', @{ expect(1 + 1).to_be(2) })\nit('divides', @{ expect(4 / 2).to_be(3) })\n",
        "(TestSuite.new:{ name = 'sums' }).add:{\n\
         .test:adds -> { .is:{ 1 + 1 } equalTo:2 };\n.test:divides -> { .is:{ 4 / 2 } equalTo:3 }\n}\n",
        "import test\n#[test.test]\ndef adds()\n  assert_eq (1 + 1) 2\n#[test.test]\ndef divides()\n  assert_eq (4 // 2) 3\n",
    ]);
    desk.write("tests/sums.X", tests);
    let both = desk.pick(["1 passed", "1 passes / 1 failures", "passed: 1/2"]);
    desk.run(&["test"]).ended(1, &["divides", both]);
    let one = desk.pick(["1 passed", "1 passes / 0 failures", "passed: 1/1"]);
    desk.run(&["test", "--filter", "add"]).ended(0, &[one]);
    desk.run(&[
        "--virtual-time",
        "test",
        "tests/sums.X",
        "--seed",
        "1",
        "--filter=add",
    ])
    .ended(0, &[one]);
    desk.run(&["test", "--filter", "subtracts"])
        .ended(1, &["no test matches 'subtracts'"]);
}

fn piped_repl(desk: &Desk) {
    let entries = format!(
        "\u{feff}{} x = 6\r\n)\r\n(x *\r\n7)",
        desk.pick(["var", "var", "let"])
    );
    let ran = desk.pipe(&entries, &["repl"]);
    assert!(ran.ended(0, &["<repl>:1:1"]).output.ends_with("=> 42\n"));
}

fn colour(desk: &Desk) {
    let errors = |variables: &[&str]| {
        finish(
            desk.command(&["-e", "("])
                .envs(variables.iter().map(|name| (name, "1"))),
        )
        .errors
    };
    assert!(errors(&["CLICOLOR_FORCE"]).contains("\x1b[31m"));
    assert!(!errors(&[]).contains('\x1b'));
    assert!(!errors(&["CLICOLOR_FORCE", "NO_COLOR"]).contains('\x1b'));
}

fn completions(desk: &Desk) {
    for shell in ["bash", "zsh", "fish"] {
        desk.run(&["completions", shell])
            .ended(0, &["virtual-time", "check"]);
    }
}
