//! Makes a random program that ends soon, and whose types are steady for a while before they change.
//!
//! Variables hold only numbers, Booleans and nil, lists stay short, and a function calls only earlier
//! ones, so that nothing grows without bound.

use fastrand::Rng;

use super::model::{Form, Node, Operator, word};

/// Either side of the limits of small integers, of exact floats, and of 32 and 64 bits.
const EDGES: &[i64] = &[
    (1 << 31) - 1,
    1 << 32,
    (1 << 49) - 9,
    (1 << 49) - 1,
    1 << 49,
    -(1 << 49),
    9 - (1 << 49),
    1 << 25,
    (1 << 53) - 1,
    -(1 << 53),
    1 << 62,
    i64::MAX - 9,
    -i64::MAX,
];
const FLOATS: &[&str] = &[
    "0.0",
    "-0.0",
    "0.5",
    "-1.5",
    "2.0",
    "0.1",
    "562949953421312.0",
    "(0.0 / 0.0)",
];
const SHIFTS: &[i32] = &[0, 1, 3, 14, 31, 32, 48, 49, 53, 63, 64, -1];

const ALIASES: &[[&str; 2]] = &[["q", "o"], ["o", "q"], ["m", "l"], ["l", "m"], ["d", "r"]];
const METHODS: &[&str] = &["floor", "ceil", "round", "abs", "sqrt"];

/// Roughly how many times a statement may run in one call of its function.
const MAX_REPEATS: u32 = 40;

pub fn generate(seed: u64) -> Node {
    let mut random = Rng::with_seed(seed);
    let wildness = [0, 2, 6, 20][random.usize(..4)];
    Generator {
        random,
        wildness,
        names: 0,
        functions: Vec::new(),
    }
    .program()
}

struct Generator {
    random: Rng,
    /// The percentage of constants that are not small integers.
    wildness: u32,
    names: u32,
    /// Each finished function, and the most times that it runs a statement.
    functions: Vec<(Node, u32)>,
}

/// What code may use at some place.
#[derive(Clone, Default)]
struct Scope {
    readable: Vec<Node>,
    /// These are whole numbers from zero up.
    counters: Vec<Node>,
    /// Inside a function, with its variables, list, dictionary, object and closure.
    has_locals: bool,
    in_loop: bool,
    in_closure: bool,
    in_cleanup: bool,
    repeats: u32,
}

impl Scope {
    fn of(names: &[&str]) -> Scope {
        Scope {
            readable: names.iter().map(word).collect(),
            repeats: 1,
            ..Scope::default()
        }
    }

    fn with(&self, name: &Node, repeats: u32) -> Scope {
        let mut inner = self.clone();
        inner.readable.push(name.clone());
        inner.repeats *= repeats;
        inner
    }

    fn counting(&self, counter: &Node, repeats: u32) -> Scope {
        let mut inner = self.with(counter, repeats);
        inner.counters.push(counter.clone());
        Scope {
            in_loop: true,
            ..inner
        }
    }
}

fn apply(operator: Operator, left: Node, right: Node) -> Node {
    Form::Operation(operator).of([left, right])
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    fn name(&mut self, prefix: &str) -> Node {
        self.names += 1;
        word(format!("{prefix}{}", self.names))
    }

    fn program(mut self) -> Node {
        let in_method = Scope::of(&["p", "x", "y", "g"]);
        let mut parts: Vec<Node> = (0..3).map(|_| self.value(&in_method, 2)).collect();
        let mut functions = vec![self.recursive_function()];
        functions.extend((0..self.random.u32(1..4)).map(|_| self.function()));
        parts.extend([Form::Block.of(functions), self.top_level()]);
        Form::Program.of(parts)
    }

    fn recursive_function(&mut self) -> Node {
        let scope = Scope {
            counters: vec![word("a")],
            ..Scope::of(&["a", "b", "g"])
        };
        let deeper = apply(Operator::Subtract, word("a"), word(1));
        let call = Form::Call.of([word("deep"), deeper, self.value(&scope, 1)]);
        let last = Form::Block.of([Form::Return.of([self.value(&scope, 2)])]);
        let stop = Form::If.of([apply(Operator::Less, word("a"), word(1)), last]);
        let go_on = Form::Return.of([apply(Operator::Add, call, self.value(&scope, 1))]);
        Form::Function.of([word("deep"), Form::Block.of([stop, go_on])])
    }

    /// Its parameter `a` is always a counter.
    fn function(&mut self) -> Node {
        let names = Scope::of(&["a", "b", "u", "v", "w", "u", "v", "w", "g", "h"]);
        let repeats = self.pick(&[1, 1, 12, MAX_REPEATS]);
        let scope = Scope {
            counters: vec![word("a")],
            has_locals: true,
            repeats,
            ..names
        };
        let mut body = self.block(&scope, 3);
        body.parts.push(self.repeat(&scope, 3));
        body.parts
            .extend(["u", "v", "w"].map(|name| Form::Note.of([word(name)])));
        let name = self.name("f");
        self.functions.push((name.clone(), MAX_REPEATS / repeats));
        Form::Function.of([name, body])
    }

    /// Rounds that catch their errors, and then a few that do not, so that a trace is printed.
    fn top_level(&mut self) -> Node {
        let round = word("round");
        let scope = Scope::of(&["g", "h"]).counting(&round, 1);
        let calls: Vec<Node> = (self.functions.clone().into_iter())
            .map(|(name, _)| {
                Form::Note.of([Form::Call.of([name, round.clone(), self.value(&scope, 1)])])
            })
            .collect();
        let depth = apply(
            Operator::Multiply,
            round.clone(),
            word(self.pick(&[1, 1, 1, 40])),
        );
        let descent = Form::Note.of([Form::Call.of([word("deep"), depth, self.value(&scope, 1)])]);
        let mut body = Vec::new();
        for call in calls.into_iter().chain([descent]) {
            body.push(Form::Catch.of([self.name("e"), call]));
        }
        let changes = [
            Form::Redefine.of([]),
            Form::SetHook.of([self.value(&Scope::of(&["p", "g"]), 2)]),
            Form::Assign.of([word("g"), self.constant()]),
        ];
        for change in changes {
            let moment = apply(Operator::Equal, round.clone(), word(self.random.u32(3..16)));
            body.push(Form::If.of([moment, change]));
        }
        body.push(Form::ShowNotes.of([]));
        let sample = Form::Sample.of([round.clone()]);
        let last: Vec<Node> = (self.functions.iter().rev())
            .map(|(name, _)| {
                Form::Note.of([Form::Call.of([name.clone(), round.clone(), sample.clone()])])
            })
            .collect();
        Form::Block.of([
            Form::Count.of([
                round.clone(),
                word(self.random.u32(6..18)),
                Form::Block.of(body),
            ]),
            Form::Count.of([round, word(16), Form::Block.of(last)]),
            Form::ShowNotes.of([]),
        ])
    }

    fn block(&mut self, scope: &Scope, depth: u32) -> Node {
        let length = self.random.u32(1..=depth + 1);
        Form::Block.of((0..length)
            .map(|_| self.statement(scope, depth))
            .collect::<Vec<_>>())
    }

    fn statement(&mut self, scope: &Scope, depth: u32) -> Node {
        if depth == 0 || self.chance(60) {
            return self.simple_statement(scope);
        }
        let depth = depth - 1;
        match self.random.u32(..10) {
            0 => Form::If.of([self.condition(scope, 1), self.block(scope, depth)]),
            1 | 2 => Form::IfElse.of([
                self.condition(scope, 1),
                self.block(scope, depth),
                self.block(scope, depth),
            ]),
            3 | 4 => Form::Catch.of([self.name("e"), self.block(scope, depth)]),
            5 => {
                let cleanup = Scope {
                    in_cleanup: true,
                    in_loop: false,
                    ..scope.clone()
                };
                Form::Finally.of([self.block(scope, depth), self.block(&cleanup, 0)])
            }
            6 if !scope.in_closure => {
                let inner = Scope {
                    in_loop: false,
                    in_closure: true,
                    ..scope.with(&word("p"), MAX_REPEATS)
                };
                Form::SetClosure.of([self.block(&inner, depth.min(1)), self.value(&inner, 2)])
            }
            7 => Form::If.of([self.rarely(scope), self.exit(scope)]),
            _ => self.repeat(scope, depth),
        }
    }

    fn repeat(&mut self, scope: &Scope, depth: u32) -> Node {
        let (name, room) = (self.name("i"), MAX_REPEATS / scope.repeats);
        if room < 3 {
            return self.simple_statement(scope);
        }
        if self.chance(25) {
            let is_inline = self.chance(50);
            let inner = Scope {
                in_loop: is_inline,
                ..scope.with(&name, 4)
            };
            return if is_inline { Form::ForItem } else { Form::Each }
                .of([name, self.block(&inner, depth)]);
        }
        let limit = self.random.u32(3..=room.min(20));
        let body = self.block(&scope.counting(&name, limit), depth);
        self.pick(&[Form::Count, Form::While])
            .of([name, word(limit), body])
    }

    fn exit(&mut self, scope: &Scope) -> Node {
        match self.random.u32(..5) {
            0 | 1 if scope.in_loop => self.pick(&[Form::Break, Form::Continue]).of([]),
            0..=3 if !scope.in_cleanup && !scope.in_closure => {
                Form::Return.of([self.value(scope, 1)])
            }
            _ => Form::Throw.of([self.value(scope, 0)]),
        }
    }

    fn simple_statement(&mut self, scope: &Scope) -> Node {
        let value = self.value(scope, 2);
        let variable = word(self.pick(&["u", "v", "w", "u", "v", "w", "g"]));
        match self.random.u32(..28) {
            20 | 21 => Form::Alias.of(self.pick(ALIASES).map(word)),
            22 => Form::Publish.of([self.index(scope)]),
            23 => Form::NewList.of([value, self.value(scope, 1)]),
            24 => {
                let [first, second] = self.pick(&[["x", "y"], ["y", "x"]]).map(word);
                Form::NewRecord.of([first, value, second, self.value(scope, 1)])
            }
            25 => Form::SetRecordField.of([word(self.pick(&["r", "d"])), self.field(), value]),
            26 | 6 => Form::NewObject.of([word(self.pick(&["A", "B", "C"])), value]),
            0 | 1 => Form::SetField.of([self.field(), value]),
            2 => Form::SetItem.of([self.index(scope), value]),
            3 => Form::SetEntry.of([self.key(scope), value]),
            4 => Form::Append.of([value]),
            5 => Form::ChooseObject.of([self.index(scope)]),
            7..=9 => Form::Note.of([value]),
            10 => Form::Pause.of([]),
            11..=14 => Form::Assign.of([variable.clone(), apply(Operator::Add, variable, value)]),
            _ => Form::Assign.of([variable, value]),
        }
    }

    fn field(&mut self) -> Node {
        word(self.pick(&["x", "y"]))
    }

    fn index(&mut self, scope: &Scope) -> Node {
        match self.chance(self.wildness) {
            true => self.value(scope, 1),
            false => apply(Operator::Remainder, self.pick(&scope.counters), word(3)),
        }
    }

    fn key(&mut self, scope: &Scope) -> Node {
        let index = self.index(scope);
        if self.chance(50) {
            Form::Key.of([index])
        } else {
            index
        }
    }

    /// False until the code has been compiled.
    fn rarely(&mut self, scope: &Scope) -> Node {
        let operator = self.pick(&[Operator::Equal, Operator::Greater]);
        apply(
            operator,
            self.pick(&scope.counters),
            word(self.random.u32(3..14)),
        )
    }

    fn condition(&mut self, scope: &Scope, depth: u32) -> Node {
        use Operator::{And, AtLeast, AtMost, Equal, Greater, Less, Or, Unequal};
        match self.random.u32(..14) {
            10 if scope.has_locals => Form::SameObject.of([]),
            11 if scope.has_locals => Form::HasKey.of([self.key(scope)]),
            12 | 13 if scope.has_locals => self
                .pick(&[Form::CharacterIs, Form::CharacterIn])
                .of([self.index(scope), self.field()]),
            0 => Form::Truth.of([self.value(scope, depth)]),
            1 => Form::Not.of([self.condition(scope, depth)]),
            2 if depth > 0 => apply(
                self.pick(&[And, Or]),
                self.condition(scope, 0),
                self.condition(scope, 0),
            ),
            _ => {
                let operator = self.pick(&[Less, AtMost, Greater, AtLeast, Equal, Unequal]);
                apply(operator, self.value(scope, depth), self.value(scope, 0))
            }
        }
    }

    fn constant(&mut self) -> Node {
        if self.chance(self.wildness) {
            self.odd_constant()
        } else {
            word(self.random.i32(-5..12))
        }
    }

    fn odd_constant(&mut self) -> Node {
        match self.random.u32(..16) {
            0 => Form::Nil.of([]),
            1..=5 => word(self.pick(FLOATS)),
            _ => word(self.pick(EDGES)),
        }
    }

    fn value(&mut self, scope: &Scope, depth: u32) -> Node {
        let Some(depth) = depth.checked_sub(1) else {
            return if self.chance(70) {
                self.pick(&scope.readable)
            } else {
                self.constant()
            };
        };
        let counts = !scope.counters.is_empty();
        match self.random.u32(..40) {
            0..=2 if counts => Form::Choose.of([
                self.rarely(scope),
                self.odd_constant(),
                self.value(scope, depth),
            ]),
            3 if counts && self.wildness > 0 => Form::Sample.of([self.pick(&scope.counters)]),
            4 => Form::Choose.of([
                self.condition(scope, 0),
                self.value(scope, depth),
                self.value(scope, depth),
            ]),
            5 => Form::Negate.of([self.value(scope, depth)]),
            6 => Form::TextLength.of([self.value(scope, depth)]),
            7 | 23 => Form::Method.of([self.value(scope, depth), word(self.pick(METHODS))]),
            24 => self
                .pick(&[Form::Least, Form::Greatest])
                .of([self.value(scope, depth), self.value(scope, 0)]),
            8 | 9 => self.value(scope, 0),
            10..=22 if scope.has_locals => self.access(scope, depth),
            _ => self.arithmetic(scope, depth),
        }
    }

    fn arithmetic(&mut self, scope: &Scope, depth: u32) -> Node {
        use Operator::*;
        let operator = match self.chance(65) {
            true => self.pick(&[Add, Add, Subtract, Subtract, Multiply, Multiply, Remainder]),
            false => self.pick(&[
                Divide,
                FloorDivide,
                Remainder,
                BitAnd,
                BitXor,
                ShiftLeft,
                ShiftRight,
                And,
                Or,
            ]),
        };
        let right = match operator {
            ShiftLeft | ShiftRight if self.chance(70) => word(self.pick(SHIFTS)),
            Divide | FloorDivide | Remainder if self.chance(70) => {
                word(self.pick(&[2, 3, 8, 1000, -1, -4, -7]))
            }
            _ => self.value(scope, depth),
        };
        apply(operator, self.value(scope, depth), right)
    }

    /// Reads from a collection or an object, or makes a call.
    fn access(&mut self, scope: &Scope, depth: u32) -> Node {
        let operand = self.value(scope, depth);
        match self.random.u32(..24) {
            0 | 1 | 16 => Form::Field.of([word(self.pick(&["o", "q"])), self.field()]),
            2 => Form::Item.of([word(self.pick(&["l", "m"])), self.index(scope)]),
            3 => Form::Item.of([word(self.pick(&["l", "m"])), word(self.random.u32(..3))]),
            17 | 18 => Form::RecordField.of([self.field()]),
            19 => Form::Pop.of([]),
            20 => Form::SliceLength.of([self.index(scope), word(self.pick(&[1, 2, 3, 9]))]),
            21 => Form::Draw.of([operand]),
            4 => Form::Entry.of([self.key(scope)]),
            5 => Form::ListLength.of([]),
            6 | 7 if !scope.in_closure => Form::CallClosure.of([operand]),
            8 => self
                .pick(&[Form::CallHook, Form::AddToObject])
                .of([operand]),
            9 => Form::Relay.of([operand]),
            10 => {
                let item = self.name("n");
                Form::MapAndSum.of([item.clone(), self.arithmetic(&scope.with(&item, 4), 0)])
            }
            11..=13 if !self.functions.is_empty() => {
                let (name, repeats) = self.pick(&self.functions.clone());
                if repeats * scope.repeats > 4 * MAX_REPEATS {
                    return operand;
                }
                self.pick(&[Form::Call, Form::Call, Form::CallAside]).of([
                    name,
                    self.pick(&scope.counters),
                    operand,
                ])
            }
            _ => Form::Send.of([operand]),
        }
    }
}
