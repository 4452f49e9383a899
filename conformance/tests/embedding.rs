//! Embedding, with all three languages in one process.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use zuri::{Engine, Error};

/// Runs a check on a new engine of each language, with that language's code.
fn in_each<T>(code: [T; 3], check: impl Fn(&mut Engine, T)) {
    for (start, code) in [zuri::engine, quoin::engine, do_lang::engine]
        .into_iter()
        .zip(code)
    {
        check(
            &mut std::thread::spawn(start).join().unwrap().unwrap(),
            code,
        );
    }
}

#[track_caller]
fn assert_says<T>(result: Result<T, Error>, part: &str) {
    let text = result.err().expect("an error").to_string();
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    name: String,
    counts: Vec<i64>,
    price: f64,
    note: Option<bool>,
    sizes: BTreeMap<i32, f64>,
}

#[test]
fn values_cross_both_ways() {
    let sizes = [(1, 2.0), (2, f64::INFINITY)].into();
    let order = Order {
        name: "é".into(),
        counts: vec![1, -2, 1 << 52],
        price: 2.5,
        note: None,
        sizes,
    };
    in_each(
        [
            "order['counts'][1] * 2",
            "((order.at:'counts').at:1) * 2",
            "(order[\"counts\"][1] * 2)",
        ],
        |engine, code| {
            engine.set("order", &order).unwrap();
            assert_eq!(engine.eval(code), Ok(-4));
            assert_eq!(engine.eval("order"), Ok(order.clone()));
            assert!(matches!(
                engine.eval::<bool>("order"),
                Err(Error::Conversion(_))
            ));
        },
    );
}

#[test]
fn what_is_not_data_is_refused() {
    let code = [
        ["@{ return 1 }", "var l = []; l.append(l); l"],
        ["{ 1 }", "var l = #(); l.add:l; l"],
        ["(do 1)", "let l = []\nl.push $l\nl"],
    ];
    in_each(code, |engine, [function, cycle]| {
        assert_says(engine.eval::<()>(function), "not plain data");
        assert_says(engine.eval::<()>(cycle), "contains itself");
    });
}

#[test]
fn rust_calls_a_script() {
    let code = [
        "def less(a, b) { return a - b }\ndef seven() { return 7 }",
        "var less = { |a b| a - b }; var seven = { 7 }",
        "def less a b\n  (a - b)\ndef seven()\n  7",
    ];
    in_each(code, |engine, code| {
        engine.run(code).unwrap();
        assert_eq!(engine.call("less", (5, 3)), Ok(2));
        assert_eq!(engine.call("seven", ()), Ok(7));
        assert_says(engine.call::<i64>("less", 5), "must be a tuple");
        assert!(matches!(
            engine.call::<i64>("less", (5, ())),
            Err(Error::Uncaught(_))
        ));
    });
}

#[test]
fn a_script_calls_rust() {
    let code = [
        [
            "half(A)",
            "repeat('ab', one())",
            "catch { half(1) } as error; error.message",
        ],
        [
            "half.value:A",
            "repeat.valueWithArgs:#('ab' (one.value))",
            "{ half.value:1 }.catch:{ |error| error.message }",
        ],
        [
            "half A",
            "repeat ab $one()",
            "try\n  half 1\ncatch error\n  str $error",
        ],
    ];
    in_each(code, |engine, [half, repeat, catch]| {
        let halve = |(n,): (i64,)| {
            assert_ne!(n, 0, "this panic is expected");
            if n % 2 == 0 {
                Ok(n / 2)
            } else {
                Err(format!("{n} is odd"))
            }
        };
        engine.register("half", halve).unwrap();
        engine.register("one", |()| Ok(1)).unwrap();
        engine
            .register("repeat", |(text, times): (String, usize)| {
                Ok(text.repeat(times + 1))
            })
            .unwrap();
        assert_eq!(engine.eval(&half.replace('A', "8")), Ok(4));
        assert_eq!(engine.eval(repeat), Ok("abab".to_owned()));
        assert_eq!(engine.eval(catch), Ok("half: 1 is odd".to_owned()));
        assert_says(
            engine.run(&half.replace('A', "true")),
            "half: wrong arguments",
        );
        assert_says(engine.run(&half.replace('A', "0")), "half: it panicked");
        engine
            .register("half", |(_,): (i64,)| {
                zuri::engine()
                    .and_then(|mut it| it.run(""))
                    .map_err(|why| why.to_string())
            })
            .unwrap();
        assert_says(engine.run(&half.replace('A', "2")), "cannot use an engine");
    });
}

#[test]
fn errors_are_returned_and_the_engine_goes_on() {
    let code = [
        [
            "\nraise Error('no')",
            "while true {}",
            "import isolate; isolate.channel().recv()",
            "import os; os.exit(3)",
        ],
        [
            "\n'no'.throw",
            "{ true }.whileDo:{ 1 }",
            "Channel.new.receive",
            "Runtime.exit:3",
        ],
        [
            "\nthrow \"no\"",
            "while true\n  nil",
            "strand.channel()[1].next()",
            "exit 3",
        ],
    ];
    in_each(code, |engine, [raise, endless, stuck, exit]| {
        assert!(
            matches!(engine.run("(1 +"), Err(Error::Syntax(report)) if report.contains("<eval>:1:"))
        );
        assert!(
            matches!(engine.run(raise), Err(Error::Uncaught(report)) if report.contains("<eval>:2:"))
        );
        assert_says(engine.run_file("no-such-file"), "cannot read no-such-file");
        assert_eq!(engine.run(stuck), Err(Error::Deadlock));
        engine.set_time_limit(Some(Duration::from_millis(20)));
        assert_eq!(engine.run(endless), Err(Error::TimedOut));
        engine.set_time_limit(None);
        assert_eq!(engine.eval("(1 + 2)"), Ok(3));
        assert_eq!(
            [engine.run(exit), engine.run("1")],
            [Err(Error::Exit(3)), Err(Error::Exit(3))]
        );
    });
}

#[test]
fn engines_share_no_variables_and_can_start_isolates() {
    let code = [
        "import isolate; isolate.spawn(@(n) => n + 1, mine).join()",
        "(Worker.start:{ mine + 1 }).join",
        "(mine + 1)",
    ];
    for round in 0..3 {
        in_each(code, |engine, code| {
            assert!(engine.run("mine").is_err());
            engine.set("mine", round).unwrap();
            assert_eq!(engine.eval(code), Ok(round + 1));
        });
    }
}

#[test]
fn a_file_runs_and_what_it_writes_is_on_disk_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let (script, written) = (folder.path().join("script"), folder.path().join("written"));
    let code = [
        "var out = file(path, 'w'); out.write('Z')",
        "var out = ([IO]File.create:path).stringStream; out.write:'Q'",
        "import fs\nfs.write $path D",
    ];
    in_each(
        [(code[0], "Z"), (code[1], "Q"), (code[2], "D")],
        |engine, (code, text)| {
            std::fs::write(&script, code).unwrap();
            engine.set("path", &written).unwrap();
            engine.run_file(&script).unwrap();
            assert_eq!(std::fs::read_to_string(&written).unwrap(), text);
        },
    );
}

#[test]
fn a_process_worker_does_not_start_the_host_again() {
    assert_says(
        quoin::engine()
            .unwrap()
            .run("Worker.start:{ 1 } backing:'process'"),
        "does not serve process workers",
    );
}
