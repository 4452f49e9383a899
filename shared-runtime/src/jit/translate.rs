//! Walks a routine's instructions in order, keeping each register as a value in Cranelift's graph.
//!
//! An instruction's translation ends each of its paths with `go_to`. The paths that reach one instruction
//! are merged when its turn comes.

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, InstBuilder, UserFuncName};
use cranelift_codegen::isa::CallConv;
use foldhash::{HashMap, HashSet};

use super::assembler::{Assembler, Ssa, TRUSTED, signature};
use super::graph::Graph;
use super::loops::{Guess, LoopHead};
use super::state::{Edge, State};
use super::values::{Fact, Val};
use super::virtuals::ObjectId;
use crate::code::{Op, Reg};
use crate::heap::{Routine, Site, Value};
use crate::vm::helpers;
use crate::vm::tier::{Exit, REGISTER_ARGS, Reason, TABLES, Unit};

/// How many times a unit is translated, as its loops settle, before we give up.
const MAX_PASSES: usize = 80;

/// The current block has been ended, and nothing follows it.
pub struct Unreachable;

pub type Step<T = ()> = Result<T, Unreachable>;

/// The routine that the unit starts in, or one that is inlined.
pub struct Frame {
    pub routine: &'static Routine,
    pub graph: Rc<Graph>,
    /// Its base is this many slots from that of the first frame on its stack.
    pub base: Ssa,
    pub offset: usize,
    pub closure: Val,
    /// Where `State::held` has the closure, if that was virtual.
    pub held_closure: Option<usize>,
    /// For an inlined call, the link in its header.
    pub link: Option<Value>,
    /// For the top frame of an inlined fiber, that fiber.
    pub fiber: Option<Ssa>,
    /// Identifies it from one pass to the next.
    pub path: u64,
    /// The instruction that is being translated.
    pub at: u32,
    /// Writes back the frames beneath this one, and leaves. It is made when first wanted.
    pub unwind: Option<Block>,
    pub returns: Vec<(Edge, Val)>,
    pub loops: HashMap<u32, LoopHead>,
    waiting: HashMap<u32, Vec<Edge>>,
}

impl Frame {
    pub fn new(routine: &'static Routine, graph: Rc<Graph>, closure: Val, base: Ssa) -> Frame {
        let (offset, held_closure, link, fiber, path, at, unwind, returns, loops, waiting) =
            Default::default();
        Frame {
            routine,
            graph,
            base,
            offset,
            closure,
            held_closure,
            link,
            fiber,
            path,
            at,
            unwind,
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
    /// By frame and head.
    pub loops: HashMap<(u64, u32), Guess>,
    /// The fibers that cannot be inlined, by frame.
    pub refused: HashSet<u64>,
    /// By frame and instruction, the objects that it has made, and how many of them in this pass.
    objects: HashMap<(u64, u32), (Vec<ObjectId>, usize)>,
    object_count: ObjectId,
    /// Whether this pass has learned something, so that its code must be thrown away.
    pub unsettled: bool,
    /// The exits that this pass's code points at.
    #[allow(clippy::vec_box, reason = "they must not move")]
    exits: Vec<Box<Exit>>,
}

impl Knowledge {
    pub fn keep(&mut self, exit: Exit) -> *const Exit {
        &raw const **self.exits.push_mut(Box::new(exit))
    }

    pub fn graph(&mut self, routine: &'static Routine) -> Rc<Graph> {
        self.graphs
            .entry(routine)
            .or_insert_with(|| Rc::new(Graph::new(routine)))
            .clone()
    }

    pub fn object_id(&mut self, path: u64, at: u32) -> ObjectId {
        let (ids, used) = self.objects.entry((path, at)).or_default();
        if *used == ids.len() {
            ids.push(self.object_count);
            self.object_count += 1;
        }
        *used += 1;
        ids[*used - 1]
    }
}

pub struct Translator<'f> {
    assembler: Assembler<'f>,
    pub unit: &'static Unit,
    pub known: &'f mut Knowledge,
    pub vm: Ssa,
    /// Innermost last.
    pub frames: Vec<Frame>,
    pub state: State,
    /// For each of `State::held`, a base and the slot above it.
    pub held_in: Vec<(Ssa, usize)>,
    /// Where the current instruction's guards go when they fail.
    pub miss: Option<Block>,
    /// What each unboxed number was unboxed from.
    pub origins: HashMap<Ssa, Ssa>,
    /// The condition that each boolean was made from.
    pub conditions: HashMap<Ssa, Ssa>,
    /// How many slots above the innermost frame's `base` may be written.
    pub slots: usize,
    /// Whether it reads a global or the send table.
    pub uses_tables: bool,
    pub inlined_instructions: usize,
    // How many of each have been translated.
    pub instructions: usize,
    pub calls: usize,
    pub loops: usize,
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
        let mut function = Function::with_name_signature(
            UserFuncName::default(),
            signature(2 + REGISTER_ARGS, convention),
        );
        Translator::pass(
            unit,
            Assembler {
                cursor: FuncCursor::new(&mut function),
                detour,
            },
            &mut known,
        );
        let exits = std::mem::take(&mut known.exits);
        known.objects.values_mut().for_each(|(_, used)| *used = 0);
        // Code is never freed, so nor is what it points at.
        (!std::mem::take(&mut known.unsettled)).then(|| (function, exits.leak()).0)
    })
}

impl<'f> Translator<'f> {
    fn pass(unit: &'static Unit, mut assembler: Assembler<'f>, known: &'f mut Knowledge) {
        let (entry, body) = (assembler.block(), assembler.block());
        let [vm, base, args @ ..] =
            [(); 2 + REGISTER_ARGS].map(|()| assembler.parameter(entry, I64));
        assembler.switch_to(entry);
        // It never changes, so Cranelift may load it wherever it likes.
        let closure = assembler.ins().load(
            I64,
            TRUSTED.with_readonly().with_can_move(),
            base,
            -(size_of::<Value>() as i32),
        );

        let routine = unit.routine;
        let closure = Val::Boxed(closure, Fact::Closure(routine));
        let mut this = Translator {
            assembler,
            unit,
            vm,
            frames: vec![Frame {
                at: unit.at,
                ..Frame::new(routine, known.graph(routine), closure, base)
            }],
            known,
            state: State {
                registers: vec![Val::NIL; routine.registers.into()],
                linked: true,
                ..State::default()
            },
            held_in: Vec::new(),
            miss: None,
            origins: HashMap::default(),
            conditions: HashMap::default(),
            slots: routine.registers.into(),
            uses_tables: false,
            inlined_instructions: 0,
            instructions: 0,
            calls: 0,
            loops: 0,
        };

        this.switch_to(body);
        let given = if unit.at == 0 {
            &args[..routine.signature.params.len().min(REGISTER_ARGS)]
        } else {
            &[]
        };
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
        let (vm, base, bytes, no_room) = (
            self.vm,
            self.frame().base,
            self.slots * size_of::<Value>(),
            self.cold_block(),
        );
        let (top, end) = (
            self.ins().iadd_imm_s(base, bytes as i64),
            self.load(vm, helpers::STACK_END),
        );
        let fits = self.ins().icmp(IntCC::UnsignedLessThanOrEqual, top, end);
        self.stay_if(fits, true, no_room);
        if self.uses_tables {
            let edition = self.load(vm, helpers::EDITION);
            let is_current = self.compare(
                IntCC::UnsignedGreaterThanOrEqual,
                edition,
                TABLES.edition() as u64,
            );
            self.stay_if(is_current, true, no_room);
        }
        let (depth, limit) = (
            self.ins().get_stack_pointer(I64),
            self.load(vm, helpers::NATIVE_LIMIT),
        );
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
        self.frames
            .last_mut()
            .expect("the unit's own frame is never popped")
    }

    /// The feedback of the current instruction.
    pub fn site(&self) -> &'static Site {
        self.frame().routine.site(self.frame().at)
    }

    pub fn current_op(&self) -> &'static Op {
        &self.frame().routine.ops[self.frame().at as usize]
    }

    pub fn get(&self, register: Reg) -> Val {
        self.sharpen(self.state.registers[usize::from(register)])
    }

    pub fn set(&mut self, register: Reg, val: Val) {
        self.state.registers[usize::from(register)] = self.sharpen(val);
    }

    pub fn running_closure(&self) -> Val {
        self.frame()
            .held_closure
            .map_or(self.frame().closure, |index| self.state.held[index])
    }

    /// Translates the innermost frame, from the current block and state.
    pub fn run(&mut self, entry: u32) {
        let graph = self.frame().graph.clone();
        let (order, heads) = graph.order(entry);
        self.go_to(entry);
        // A loop that is entered in its middle can reach an instruction whose turn has passed.
        for (turn, &at) in order.iter().enumerate().cycle() {
            if self.frame().waiting.is_empty() {
                break;
            }
            if !heads[at as usize] {
                self.visit(at, false);
                continue;
            }
            if self.guess(at).peeled && self.frame().waiting.contains_key(&at) {
                // The turn that is peeled must not spend what the loop itself could inline.
                let budget = self.inlined_instructions;
                self.visit(at, false);
                graph
                    .loop_body(&order[turn..])
                    .into_iter()
                    .for_each(|at| self.visit(at, heads[at as usize]));
                self.inlined_instructions = budget;
            }
            self.visit(at, true);
        }
    }

    /// Translates an instruction, if any path is waiting at it.
    fn visit(&mut self, at: u32, heads_loop: bool) {
        let Some(edges) = self.frame_mut().waiting.remove(&at) else {
            return;
        };
        let graph = self.frame().graph.clone();
        self.frame_mut().at = at;
        self.instructions += 1;
        self.merge(edges, graph.live_at(at));
        if !heads_loop || self.enter_loop(graph.live_at(at)).is_ok() {
            let _ = self.instruction(&self.frame().routine.ops[at as usize], at);
        }
    }

    /// Ends the current path at an instruction.
    pub fn go_to(&mut self, at: u32) -> Unreachable {
        if self.frame().loops.contains_key(&at) {
            self.close_loop(at);
        } else {
            let edge = self.end_edge();
            self.frame_mut().waiting.entry(at).or_default().push(edge);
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
}
