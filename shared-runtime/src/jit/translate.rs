//! Walks a routine's instructions in order, keeping each register as a value in Cranelift's graph.
//!
//! An instruction's translation ends each of its paths with `go_to`. The paths that reach one instruction
//! are merged when its turn comes.

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{Block, Function, InstBuilder, UserFuncName};
use cranelift_codegen::isa::CallConv;
use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::assembler::{Assembler, Ssa, TRUSTED, signature};
use super::graph::{Graph, landing, linked};
use super::loops::{Guesses, LoopHead};
use super::values::{Fact, Shape, Val};
use crate::code::{Comparison, Op, Operator, Reg};
use crate::heap::{Routine, Site, Value};
use crate::vm::helpers;
use crate::vm::tier::{Exit, REGISTER_ARGS, Reason, Unit};

/// How many times a unit is translated, as the types in its loops settle, before we give up.
const MAX_PASSES: usize = 40;

/// The current block has been ended, and nothing follows it.
pub struct Unreachable;

pub type Step<T = ()> = Result<T, Unreachable>;

/// The registers of the innermost frame, on one path.
#[derive(Clone, Default)]
pub struct State {
    pub registers: Vec<Val>,
    /// Whether the headers of the inlined frames are on the guest stack.
    pub linked: bool,
}

impl State {
    /// Where paths meet, a dead register's value may come from only one of them, so it must never be used.
    pub fn forget_dead(&mut self, live: &FixedBitSet) {
        live.zeroes().for_each(|register| self.registers[register] = Val::NIL);
    }
}

/// A path that has not been ended yet.
pub struct Edge {
    pub block: Block,
    pub state: State,
}

/// The routine that the unit starts in, or one that is inlined.
pub struct Frame {
    pub routine: &'static Routine,
    pub graph: Rc<Graph>,
    /// Its base, in slots from the unit's.
    pub offset: usize,
    pub closure: Val,
    /// For an inlined frame, the link in its header.
    pub link: Option<Value>,
    /// Identifies it from one pass to the next.
    pub path: u64,
    /// The instruction that is being translated.
    pub at: u32,
    /// Writes back the frames beneath this one, and leaves. It is made when first wanted.
    pub unwind: Option<Block>,
    pub returns: Vec<(Block, Val)>,
    pub loops: HashMap<u32, LoopHead>,
    waiting: HashMap<u32, Vec<Edge>>,
}

impl Frame {
    pub fn new(routine: &'static Routine, graph: Rc<Graph>, closure: Val) -> Frame {
        let (returns, loops, waiting) = Default::default();
        Frame {
            routine,
            graph,
            offset: 0,
            closure,
            link: None,
            path: 0,
            at: 0,
            unwind: None,
            returns,
            loops,
            waiting,
        }
    }
}

/// What lasts from one pass to the next.
#[derive(Default)]
pub struct Knowledge {
    graphs: HashMap<*const Routine, Rc<Graph>>,
    pub guesses: Guesses,
    /// The exits that this pass's code points at.
    #[allow(clippy::vec_box, reason = "they must not move")]
    exits: Vec<Box<Exit>>,
}

impl Knowledge {
    pub fn keep(&mut self, exit: Exit) -> *const Exit {
        &raw const **self.exits.push_mut(Box::new(exit))
    }

    pub fn graph(&mut self, routine: &'static Routine) -> Rc<Graph> {
        self.graphs.entry(routine).or_insert_with(|| Rc::new(Graph::new(routine))).clone()
    }
}

pub struct Translator<'f> {
    assembler: Assembler<'f>,
    pub unit: &'static Unit,
    pub known: &'f mut Knowledge,
    pub vm: Ssa,
    pub base: Ssa,
    /// Innermost last.
    pub frames: Vec<Frame>,
    pub state: State,
    /// Where the current instruction's guards go when they fail.
    pub miss: Option<Block>,
    /// How many slots above its base the unit may write.
    pub slots: usize,
    pub inlined_instructions: usize,
}

impl<'f> Deref for Translator<'f> {
    type Target = Assembler<'f>;

    fn deref(&self) -> &Assembler<'f> {
        &self.assembler
    }
}

impl<'f> DerefMut for Translator<'f> {
    fn deref_mut(&mut self) -> &mut Assembler<'f> {
        &mut self.assembler
    }
}

pub fn translate(unit: &'static Unit, convention: CallConv, detour: usize) -> Option<Function> {
    let mut known = Knowledge::default();
    (0..MAX_PASSES).find_map(|_| {
        let mut function =
            Function::with_name_signature(UserFuncName::default(), signature(2 + REGISTER_ARGS, convention));
        Translator::pass(unit, Assembler { cursor: FuncCursor::new(&mut function), detour }, &mut known);
        let exits = std::mem::take(&mut known.exits);
        // Code is never freed, so nor is what it points at.
        known.guesses.settle().then(|| (function, exits.leak()).0)
    })
}

impl<'f> Translator<'f> {
    fn pass(unit: &'static Unit, mut assembler: Assembler<'f>, known: &'f mut Knowledge) {
        let (entry, body) = (assembler.block(), assembler.block());
        let [vm, base, args @ ..] = [(); 2 + REGISTER_ARGS].map(|()| assembler.parameter(entry, I64));
        assembler.switch_to(entry);
        // It never changes, so Cranelift may load it wherever it likes.
        let closure = assembler.ins().load(
            I64,
            TRUSTED.with_readonly().with_can_move(),
            base,
            -(size_of::<Value>() as i32),
        );

        let routine = unit.routine;
        let frame = Frame {
            at: unit.at,
            ..Frame::new(routine, known.graph(routine), Val::Boxed(closure, Fact::Closure(routine)))
        };
        let state = State { registers: vec![Val::NIL; routine.registers.into()], linked: true };
        let (frames, slots) = (vec![frame], routine.registers.into());
        let mut this = Translator {
            assembler,
            unit,
            known,
            vm,
            base,
            frames,
            state,
            miss: None,
            slots,
            inlined_instructions: 0,
        };

        this.switch_to(body);
        let given =
            if unit.at == 0 { &args[..routine.signature.params.len().min(REGISTER_ARGS)] } else { &[] };
        for register in this.frame().graph.clone().live_at(unit.at).ones() {
            let ssa = given
                .get(register)
                .copied()
                .unwrap_or_else(|| this.load(base, register * size_of::<Value>()));
            this.state.registers[register] = Val::unknown(ssa);
        }
        if unit.at == 0 && routine.makes_calls() {
            this.safepoint(0);
        }
        this.run(unit.at);
        if let Some(unwind) = this.frames[0].unwind {
            this.switch_to(unwind);
            let left = this.word(0);
            this.ins().return_(&[left]);
        }
        this.switch_to(entry);
        this.check_room(given, body);
    }

    /// The prologue, which is written last, when it is known how much of the stack the unit needs.
    fn check_room(&mut self, args: &[Ssa], body: Block) {
        let (vm, base, bytes, no_room) =
            (self.vm, self.base, self.slots * size_of::<Value>(), self.cold_block());
        let (top, end) = (self.ins().iadd_imm_s(base, bytes as i64), self.load(vm, helpers::STACK_END));
        let fits = self.ins().icmp(IntCC::UnsignedLessThanOrEqual, top, end);
        self.stay_if(fits, true, no_room);
        let (depth, limit) = (self.ins().get_stack_pointer(I64), self.load(vm, helpers::NATIVE_LIMIT));
        let shallow = self.ins().icmp(IntCC::UnsignedGreaterThan, depth, limit);
        self.ins().brif(shallow, body, &[], no_room, &[]);

        self.switch_to(no_room);
        args.iter()
            .enumerate()
            .for_each(|(register, &arg)| self.store(arg, base, register * size_of::<Value>()));
        self.record_exit(self.unit.at, Reason::Room(self.slots as u32));
        let left = self.word(0);
        self.ins().return_(&[left]);
    }

    pub fn frame(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    pub fn frame_mut(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the unit's own frame is never popped")
    }

    /// The feedback of the current instruction.
    pub fn site(&self) -> &'static Site {
        self.frame().routine.site(self.frame().at)
    }

    pub fn current_op(&self) -> &'static Op {
        &self.frame().routine.ops[self.frame().at as usize]
    }

    pub fn get(&self, register: Reg) -> Val {
        self.state.registers[usize::from(register)]
    }

    pub fn set(&mut self, register: Reg, val: Val) {
        self.state.registers[usize::from(register)] = val;
    }

    /// Translates the innermost frame, from the current block and state.
    pub fn run(&mut self, entry: u32) {
        let (order, heads) = self.frame().graph.order(entry);
        self.go_to(entry);
        // A loop that is entered in its middle can reach an instruction whose turn has passed.
        for &at in order.iter().cycle() {
            if self.frame().waiting.is_empty() {
                break;
            }
            let Some(edges) = self.frame_mut().waiting.remove(&at) else { continue };
            self.frame_mut().at = at;
            let live = self.frame().graph.live_at(at).clone();
            self.merge(edges, &live);
            if !heads.contains(at as usize) || self.enter_loop(&live).is_ok() {
                let _ = self.instruction(&self.frame().routine.ops[at as usize], at);
            }
        }
    }

    /// Ends the current path at an instruction.
    pub fn go_to(&mut self, at: u32) -> Unreachable {
        let edge = Edge { block: self.current(), state: std::mem::take(&mut self.state) };
        match self.frame().loops.contains_key(&at) {
            true => self.close_loop(at, edge.state),
            false => self.frame_mut().waiting.entry(at).or_default().push(edge),
        }
        Unreachable
    }

    /// Ends the current path with the instruction's result.
    pub fn finish(&mut self, dst: Reg, val: Val) -> Step {
        self.set(dst, val);
        self.proceed()
    }

    pub fn proceed(&mut self) -> Step {
        Err(self.go_to(self.frame().at + 1))
    }

    /// Runs `taken` on the path where `condition` equals `sense`, and carries on with the other.
    pub fn fork(&mut self, condition: Ssa, sense: bool, taken: impl FnOnce(&mut Self) -> Step) {
        let (other, state) = (self.block(), self.state.clone());
        self.stay_if(condition, sense, other);
        let _ = taken(self);
        self.switch_to(other);
        self.state = state;
    }

    /// Joins paths. A register becomes a parameter of the new block only if the paths disagree about it.
    fn merge(&mut self, mut edges: Vec<Edge>, live: &FixedBitSet) {
        let layout = &self.cursor.func.layout;
        edges.sort_by_key(|edge| layout.is_cold(edge.block));
        self.switch_to(edges[0].block);
        if edges.len() == 1 {
            self.state = edges.swap_remove(0).state;
            return;
        }
        let (block, mut state) = (self.block(), edges[0].state.clone());
        state.forget_dead(live);
        let mut differing = Vec::new();
        for register in live.ones() {
            let vals = || edges.iter().map(|edge| edge.state.registers[register]);
            if vals().any(|val| val != state.registers[register]) {
                let shape = vals().map(Val::shape).fold(state.registers[register].shape(), Shape::join);
                state.registers[register] = self.parameter_of(block, shape);
                differing.push((register, shape));
            }
        }
        for edge in &edges {
            self.switch_to(edge.block);
            self.pass_to(block, &edge.state, &differing);
        }
        self.switch_to(block);
        self.state = State { linked: edges.iter().all(|edge| edge.state.linked), ..state };
    }

    pub fn parameter_of(&mut self, block: Block, shape: Shape) -> Val {
        match shape {
            Shape::Constant(value) => Val::Constant(value),
            _ => shape.holding(self.parameter(block, if shape == Shape::Float { F64 } else { I64 })),
        }
    }

    pub fn pass_to(&mut self, block: Block, state: &State, shapes: &[(usize, Shape)]) {
        let args: Vec<Ssa> = shapes
            .iter()
            .filter_map(|&(register, shape)| self.convert(state.registers[register], shape))
            .collect();
        self.jump(block, &args);
    }

    #[rustfmt::skip]
    fn instruction(&mut self, op: &Op, at: u32) -> Step {
        let int = |value: i32| Val::Constant(Value::int(value));
        // SAFETY: linking put an immortal value there.
        let constant = |bits: u64| unsafe { Value::from_bits(bits) };
        match *op {
            Op::Move { dst, src } => self.finish(dst, self.get(src)),
            Op::Load { dst, constant: bits } => self.finish(dst, Val::Constant(constant(bits.0))),
            Op::GetGlobal { dst, global } => self.get_global(dst, global),
            Op::SetGlobal { src, global } => self.set_global(global, self.get(src)),
            Op::GetCapture { dst, index } => { let val = self.capture(index); self.finish(dst, val) }
            Op::GetCaptureCell { dst, index } => { let cell = self.capture(index); self.get_cell(dst, cell) }
            Op::SetCaptureCell { src, index } => { let cell = self.capture(index); self.set_cell(cell, self.get(src)) }
            Op::NewCell { dst, src } => self.new_cell(dst, self.get(src)),
            Op::GetCell { dst, cell } => self.get_cell(dst, self.get(cell)),
            Op::SetCell { src, cell } => self.set_cell(self.get(cell), self.get(src)),
            // SAFETY: linking put a routine there.
            Op::Closure { dst, function } => self.closure(dst, unsafe { linked(function.0) }),

            Op::Add { dst, left, right } => self.binary(Operator::Add, dst, self.get(left), self.get(right)),
            Op::Subtract { dst, left, right } => self.binary(Operator::Subtract, dst, self.get(left), self.get(right)),
            Op::Multiply { dst, left, right } => self.binary(Operator::Multiply, dst, self.get(left), self.get(right)),
            Op::Divide { dst, left, right } => self.binary(Operator::Divide, dst, self.get(left), self.get(right)),
            Op::Quotient { dst, left, right } => self.binary(Operator::Quotient, dst, self.get(left), self.get(right)),
            Op::Remainder { dst, left, right } => self.binary(Operator::Remainder, dst, self.get(left), self.get(right)),
            Op::Binary { dst, left, right, operator } => self.binary(operator, dst, self.get(left), self.get(right)),
            Op::AddInt { dst, left, right } => self.binary(Operator::Add, dst, self.get(left), int(right)),
            Op::SubtractInt { dst, left, right } => self.binary(Operator::Subtract, dst, self.get(left), int(right)),
            Op::MultiplyInt { dst, left, right } => self.binary(Operator::Multiply, dst, self.get(left), int(right)),
            Op::RemainderInt { dst, left, right } => self.binary(Operator::Remainder, dst, self.get(left), int(right)),
            Op::CountUp { dst, .. } => self.binary(Operator::Add, dst, self.get(dst), int(1)),
            Op::Unary { dst, src, operator } => self.unary(operator, dst, self.get(src)),
            Op::Size { dst, src, operator } => self.size(operator, dst, self.get(src)),
            Op::GetIndex { dst, container, key } => self.get_index(dst, self.get(container), self.get(key)),
            Op::SetIndex { dst, container, key, src } => self.set_index(dst, [container, key, src].map(|r| self.get(r))),
            Op::Append { dst, container, src } => self.append(dst, self.get(container), self.get(src)),
            Op::GetField { dst, object, name, .. } => self.field(dst, self.get(object), name, None),
            Op::SetField { dst, object, src, name, .. } => self.field(dst, self.get(object), name, Some(self.get(src))),
            Op::New { dst, class } => self.new_instance(dst, self.get(class)),
            Op::NewList { dst, .. } => self.make(dst, op, helpers::new_list, 0, Fact::List(0)),
            Op::NewRecord { dst, keys, .. } => self.make(dst, op, helpers::new_record, keys.0, Fact::Object),
            Op::Concat { dst, .. } => self.concat(dst, op),
            Op::Extend { list, first, count } => self.extend(list, first, count),

            Op::Jump { jump } => Err(self.go_to(landing(at, jump))),
            Op::Loop { jump } => self.loop_to(landing(at, jump)),
            Op::JumpIfSame { src, jump, constant: bits } => self.branch_on_constant(src, constant(bits.0), landing(at, jump), at + 1),
            Op::JumpUnlessSame { src, jump, constant: bits } => self.branch_on_constant(src, constant(bits.0), at + 1, landing(at, jump)),
            Op::JumpIfClass { src, sense, class, jump } => self.branch_on_class(self.get(src), class, self.ways(sense, jump)),
            Op::Test { dst, src, truth, sense, jump } => self.test(dst, self.get(src), truth, self.ways(sense, jump)),
            Op::JumpLess { dst, left, test, right, jump }
            | Op::JumpLessEqual { dst, left, test, right, jump }
            | Op::JumpGreater { dst, left, test, right, jump }
            | Op::JumpGreaterEqual { dst, left, test, right, jump }
            | Op::JumpEqual { dst, left, test, right, jump }
            | Op::JumpNotEqual { dst, left, test, right, jump } => self.branch(test, dst, [self.get(left), self.get(right)], jump),
            Op::JumpLessInt { dst, left, test, right, jump }
            | Op::JumpLessEqualInt { dst, left, test, right, jump }
            | Op::JumpGreaterInt { dst, left, test, right, jump }
            | Op::JumpGreaterEqualInt { dst, left, test, right, jump }
            | Op::JumpEqualInt { dst, left, test, right, jump }
            | Op::JumpNotEqualInt { dst, left, test, right, jump } => self.branch(test, dst, [self.get(left), int(right)], jump),
            Op::LoopLess { dst, left, right, jump } => {
                self.branch(Comparison { operator: Operator::Less, sense: true }, dst, [self.get(left), self.get(right)], jump)
            }
            Op::Next { dst, source, jump } => self.next(dst, source, landing(at, jump)),

            Op::Call { dst, window, callee, count } => self.call_op(dst, window, count, |this| this.get(callee)),
            Op::CallGlobal { dst, window, count, global } => self.call_op(dst, window, count, |this| this.read_global(global)),
            Op::CallConstant { dst, window, count, constant: bits } => {
                self.call_op(dst, window, count.into(), |_| Val::Constant(constant(bits.0)))
            }
            Op::Send { dst, window, count, name } => self.send(dst, window, count, name),
            Op::Return { src } => self.leave_with(self.get(src)),
            Op::Caught { dst, .. } | Op::Throw { dst, .. } | Op::Exit { dst, .. } => self.slow_path(dst),
            Op::Rethrow { dst, record } => self.rethrow(dst, self.get(record)),
            Op::Continue { .. } | Op::Finish => Err(self.exit(at, Reason::Interpret)),
        }
    }

    fn leave_with(&mut self, val: Val) -> Step {
        if self.frames.len() == 1 {
            let result = self.boxed(val);
            self.ins().return_(&[result]);
        } else {
            let block = self.current();
            self.frame_mut().returns.push((block, val));
        }
        Err(Unreachable)
    }

    fn rethrow(&mut self, dst: Reg, record: Val) -> Step {
        if record.is_object() != Some(false) {
            let record = self.boxed(record);
            let is_object = self.is_object(record);
            self.fork(is_object, true, |this| this.slow_path(dst));
        }
        self.proceed()
    }
}
