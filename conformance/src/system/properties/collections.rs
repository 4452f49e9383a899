//! A list, a dict and a set behave as three vectors do, while they grow and shrink.

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::{Checked, Program, scalar};

const PHASES: usize = 8;
const STEPS_IN_PHASE: usize = 300;

#[derive(Default)]
struct Model {
    list: Vec<Json>,
    /// In order of insertion.
    keys: Vec<Json>,
    values: Vec<Json>,
    set: Vec<Json>,
    steps: Vec<Json>,
    answers: Vec<Json>,
}

pub fn check(program: &Program, random: &mut Rng) -> Checked {
    let mut model = Model::default();
    for phase in 0..PHASES {
        // A dict whose keys are all strings is held in another way.
        let (variety, is_textual) = (1 << random.u32(2..9), phase < 2);
        for _ in 0..STEPS_IN_PHASE {
            let grows = random.u8(..8) < [7, 1][phase % 2];
            let (key, item) = (scalar(random, variety), scalar(random, variety));
            let key = if is_textual {
                json!(key.to_string())
            } else {
                key
            };
            model.use_list(random, grows, item.clone());
            model.use_dict(random, grows, key.clone(), item);
            model.use_set(random, grows, key);
        }
        model.ask(
            "all",
            (),
            (),
            json!([model.list, model.keys, model.values, model.set.len()]),
        );
    }
    program.agree(&model.steps, &model.answers)
}

impl Model {
    fn tell(&mut self, name: &str, first: impl Into<Json>, second: impl Into<Json>) {
        self.steps.push(json!([name, first.into(), second.into()]));
    }

    fn ask(&mut self, name: &str, first: impl Into<Json>, second: impl Into<Json>, answer: Json) {
        self.tell(name, first, second);
        self.answers.push(answer);
    }

    fn use_list(&mut self, random: &mut Rng, grows: bool, item: Json) {
        let (length, at) = (self.list.len(), random.usize(..self.list.len().max(1)));
        match random.u8(..12) {
            choice if length == 0 || choice < 7 && grows => {
                let at = [0, at, length, length][usize::from(choice % 4)];
                self.list.insert(at, item.clone());
                match at {
                    0 => self.tell("prepend", item, ()),
                    _ if at == length => self.tell("append", item, ()),
                    _ => self.tell("insert", at, item),
                }
            }
            choice @ ..7 => {
                let at = [0, at, length - 1][usize::from(choice % 3)];
                let removed = self.list.remove(at);
                self.ask(
                    if at == length - 1 { "pop" } else { "remove" },
                    at,
                    (),
                    removed,
                );
            }
            7 => self.ask("get", at, (), self.list[at].clone()),
            8 => self.ask("find", item.clone(), (), self.list.contains(&item).into()),
            9 => {
                let end = random.usize(at..=length.min(at + 9));
                self.ask("slice", at, end, self.list[at..end].into());
            }
            10 if random.u8(..8) == 0 => {
                self.list.reverse();
                self.tell("reverse", (), ());
            }
            _ => {
                self.list[at] = item.clone();
                self.tell("put", at, item);
            }
        }
    }

    fn use_dict(&mut self, random: &mut Rng, grows: bool, key: Json, item: Json) {
        let key = if grows {
            key
        } else {
            random.choice(&self.keys).cloned().unwrap_or(key)
        };
        match (
            random.u8(..40),
            self.keys.iter().position(|known| *known == key),
        ) {
            (0, _) => self.tell("copy", (), ()),
            (..12, at) => self.ask(
                "lookup",
                key,
                (),
                at.map(|at| self.values[at].clone()).into(),
            ),
            (_, Some(at)) if !grows => {
                self.values.remove(at);
                self.keys.remove(at);
                self.tell("delete", key, ());
            }
            (_, at) => {
                self.tell("store", key.clone(), item.clone());
                self.keys.extend(at.is_none().then_some(key));
                self.values.resize(self.keys.len(), Json::Null);
                self.values[at.unwrap_or(self.keys.len() - 1)] = item;
            }
        }
    }

    fn use_set(&mut self, random: &mut Rng, grows: bool, item: Json) {
        if random.u8(..3) == 0 {
            return self.ask("member", item.clone(), (), self.set.contains(&item).into());
        }
        self.set.retain(|member| *member != item);
        self.set.extend(grows.then(|| item.clone()));
        self.tell(if grows { "add" } else { "discard" }, item, ());
    }
}
