//! Actors send, receive, time out, are cancelled and close one channel. Each send that succeeds arrives once and
//! in order, no other arrives, and each cleanup runs once.
//!
//! The program prints `ACTOR EVENT NUMBER` for what happens, and `end` once it has drained a plan's channel.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::{Checked, Program};

const PLANS: usize = 20;
/// An actor's numbers rise from this times its own, so each tells who sent it.
const NUMBERS_PER_ACTOR: u32 = 10_000;

pub fn check(program: &Program, random: &mut Rng) -> Checked {
    let plans: Vec<Json> = (0..PLANS).map(|_| plan(random)).collect();
    let text = program.carry_out(&plans)?;
    let logs: Vec<&str> = text.split_terminator("end\n").collect();
    if logs.len() != PLANS || !text.contains("received") {
        return Err(format!("the plans were not carried out:\n{text}").into());
    }
    let judged = plans
        .iter()
        .zip(logs)
        .map(|(plan, log)| judge(log).map_err(|why| format!("{why}\n{plan}\n{log}")));
    Ok(judged.collect::<Result<(), _>>()?)
}

fn plan(random: &mut Rng) -> Json {
    let (count, is_local) = (random.u32(2..6), random.bool());
    let actors = Vec::from_iter((0..count).map(|actor| {
        let place = ["here", "here", "here", "thread", "thread", "process"]
            [if is_local { 0 } else { random.usize(..6) }];
        let sends = [7, 1, 4][actor as usize % 3];
        json!({"place": place, "steps": steps(random, sends, &mut (actor * NUMBERS_PER_ACTOR), 0)})
    }));
    // The main program never waits without a deadline, and then closes the channel, so every plan ends.
    let mut number = count * NUMBERS_PER_ACTOR;
    let main = (0..random.u8(2..10)).map(|_| match random.u8(..4) {
        0 => json!(["cancel", random.u32(..count), null]),
        1 => json!(["within", random.u8(..2), steps(random, 4, &mut number, 2)]),
        _ => json!(["sleep", random.u8(..3), null]),
    });
    json!({"main": Vec::from_iter(main), "actors": actors, "capacity": random.u8(..3)})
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
            _ if random.u8(..8) < sends => json!(["send", *number, null]),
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
        let reordered = "b sent 1\nb sent 2\na received 2\na received 1";
        for log in [
            "b sent 1",
            "a received 1",
            reordered,
            "b entered 1",
            "b entered 1\nb left 1\nb left 1",
        ] {
            assert!(judge(log).is_err(), "{log}");
        }
    }
}
