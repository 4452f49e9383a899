//! Actors send, receive, time out, are cancelled and close one channel. Each send that succeeds arrives once and
//! in order, no other arrives, and each cleanup runs once. A message is plain, or holds a channel or a reference.
//!
//! In Quoin, which has links, a plan also chooses the *route* that its messages take, and whether the far end of that
//! is a thread or a process. The last plan is cut short by a signal, and afterwards no reference may be left alive.
//!
//! The program prints `ACTOR EVENT NUMBER` for what happens, and `end` once it has drained a plan's channel.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::process::CommandExt;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value as Json, json};

use super::{Checked, Program, Running, plans_file};

const PLANS: usize = 24;
/// An actor's numbers rise from this times its own, so each tells who sent it.
const NUMBERS_PER_ACTOR: u32 = 10_000;

/// A shared channel, a worker's own lanes, a call to a service, and a call back from one.
const ROUTES: [&str; 4] = ["channel", "lane", "call", "callback"];
const BACKINGS: [&str; 2] = ["thread", "process"];
const CONTENTS: [&str; 3] = ["plain", "channel", "reference"];

pub fn check(program: &Program, random: &mut Rng) -> Checked {
    let has_links = program.is_in("qn");
    let mut plans = Vec::new();
    for number in 0..PLANS {
        let route = ROUTES[if has_links { number % ROUTES.len() } else { 0 }];
        let backing = BACKINGS[number / ROUTES.len() % BACKINGS.len()];
        plans.push(plan(random, route, backing));
    }
    random.shuffle(&mut plans);
    let text = match has_links {
        true => carry_out_until_signal(program, &mut plans, random)?,
        false => program.carry_out(&plans)?,
    };
    let logs: Vec<&str> = text.split_terminator("end\n").collect();
    if logs.len() != PLANS || !text.contains("received") {
        return Err(format!("the plans were not carried out:\n{text}").into());
    }
    for (plan, log) in plans.iter().zip(logs) {
        judge(log).map_err(|why| format!("{why}\n{plan}\n{log}"))?;
    }
    Ok(())
}

/// The last plan asks for a signal at a random step, and ends only by that. The signal goes to the main process alone,
/// as from `kill`, or to its workers' processes too, as from a terminal.
fn carry_out_until_signal(
    program: &Program,
    plans: &mut [Json],
    random: &mut Rng,
) -> Checked<String> {
    let last_steps = plans
        .last_mut()
        .and_then(|plan| plan["main"].as_array_mut());
    let last_steps = last_steps.ok_or("there is no plan")?;
    last_steps.insert(
        random.usize(..last_steps.len()),
        json!(["signal", null, null]),
    );
    last_steps.push(json!(["sleep", 3_600_000, null]));

    let input = plans_file(plans)?;
    let mut command = program.command();
    let mut running = Running::start(command.stdin(File::open(&input)?).process_group(0))?;
    let mut text = String::new();
    loop {
        match running.line()?.as_str() {
            "signal\n" | "" => break,
            line => text += line,
        }
    }
    let signal = if random.bool() {
        Signal::INT
    } else {
        Signal::TERM
    };
    if random.bool() {
        running.signal(signal)?;
    } else {
        kill_process_group(Pid::from_child(&running.child), signal)?;
    }
    let (rest, status) = running.finish()?;
    match rest.strip_suffix("alive 0\n") {
        Some(rest) if status.code() == Some(128 + signal.as_raw()) => Ok(text + rest),
        _ => Err(format!("{status}, after\n{rest}").into()),
    }
}

fn plan(random: &mut Rng, route: &str, backing: &str) -> Json {
    let count = random.u32(2..6);
    // Only a worker's parent can use its lanes.
    let is_local = route == "lane" || random.bool();
    let actors = Vec::from_iter((0..count).map(|actor| {
        let place = ["here", "here", "here", "thread", "thread", "process"]
            [if is_local { 0 } else { random.usize(..6) }];
        let sends = [7, 1, 4][actor as usize % 3];
        json!({"place": place, "steps": steps(random, sends, &mut (actor * NUMBERS_PER_ACTOR), 0)})
    }));
    // The main program never waits without a deadline, and then closes the channel, so every plan ends.
    let mut number = count * NUMBERS_PER_ACTOR;
    let main = Vec::from_iter((0..random.u8(2..10)).map(|_| match random.u8(..5) {
        0 => json!(["cancel", random.u32(..count), null]),
        // The second actor mostly receives. It is cancelled just after it may have been handed a value.
        4 => {
            number += 1;
            json!([
                "within",
                1,
                [["send", number, "plain"], ["cancel", 1, null]]
            ])
        }
        1 => json!(["within", random.u8(..2), steps(random, 4, &mut number, 2)]),
        _ => json!(["sleep", random.u8(..3), null]),
    }));
    json!({
        "main": main,
        "actors": actors,
        "capacity": random.u8(..3),
        "route": route,
        "backing": backing,
    })
}

/// `sends` in eight of its sends and receives are sends.
fn steps(random: &mut Rng, sends: u8, number: &mut u32, depth: u8) -> Json {
    let count = random.u8(1..if depth == 0 { 24 } else { 4 });
    let steps = (0..count).map(|_| {
        *number += 1;
        match random.u8(..100) {
            0 if random.u8(..4) == 0 => json!(["close", null, null]),
            ..10 => json!(["sleep", random.u8(..2), null]),
            10..40 if depth < 3 => json!([
                "within",
                random.u8(..3),
                steps(random, sends, number, depth + 1)
            ]),
            40..55 if depth < 3 => {
                json!(["guard", *number, steps(random, sends, number, depth + 1)])
            }
            _ if random.u8(..8) < sends => json!(["send", *number, random.choice(CONTENTS)]),
            _ => json!(["receive", null, null]),
        }
    });
    steps.collect()
}

fn judge(log: &str) -> Result<(), String> {
    let (mut events, mut latest) = (HashMap::<_, Vec<u32>>::new(), HashMap::new());
    for line in log.lines() {
        let [actor, event, number] = Vec::from_iter(line.split(' '))[..] else {
            return Err(line.to_owned());
        };
        let number = number.parse().map_err(|_| line.to_owned())?;
        events.entry(event).or_default().push(number);
        if event == "received"
            && latest.insert((actor, number / NUMBERS_PER_ACTOR), number) > Some(number)
        {
            return Err(format!("{number} came out of order"));
        }
    }
    if let Some(damaged) = events.get("damaged") {
        return Err(format!(
            "{damaged:?} came with the wrong channel or reference"
        ));
    }
    // A call that was cancelled may have been made, but only once.
    for number in events.remove("offered").unwrap_or_default() {
        if events
            .get("received")
            .is_some_and(|received| received.contains(&number))
        {
            events.entry("sent").or_default().push(number);
        }
    }
    for (cause, effect) in [("sent", "received"), ("entered", "left")] {
        let [causes, effects] =
            [cause, effect].map(|event| events.remove(event).unwrap_or_default());
        for number in causes.iter().chain(&effects) {
            let counts =
                [&causes, &effects].map(|all| all.iter().filter(|it| *it == number).count());
            if counts != [1, 1] {
                return Err(format!(
                    "{number} was {cause} {} times and {effect} {} times",
                    counts[0], counts[1]
                ));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::judge;

    #[test]
    fn each_kind_of_fault_is_seen() {
        assert_eq!(
            judge("a received 1\nb sent 1\nb entered 2\nb left 2\n"),
            Ok(())
        );
        assert_eq!(judge("b offered 1\nb offered 2\na received 2"), Ok(()));
        let reordered = "b sent 1\nb sent 2\na received 2\na received 1";
        for log in [
            "b sent 1",
            "a received 1",
            reordered,
            "b offered 1\na received 1\nc received 1",
            "b sent 1\na damaged 1\na received 1",
            "b entered 1",
            "b entered 1\nb left 1\nb left 1",
        ] {
            assert!(judge(log).is_err(), "{log}");
        }
    }
}
