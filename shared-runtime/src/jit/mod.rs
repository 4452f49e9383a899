//! Compiles hot bytecode to machine code with Cranelift. `README.md`, beside this file, explains how.

#![allow(unsafe_code)]

mod arithmetic;
mod assembler;
mod branches;
mod calls;
mod dicts;
mod exits;
mod fibers;
mod graph;
mod instructions;
mod intrinsics;
mod lists;
mod loops;
mod memory;
mod objects;
mod sends;
mod state;
mod strings;
mod translate;
mod values;
mod virtuals;
mod wide;

use std::sync::{LazyLock, OnceLock};
use std::thread;

use cranelift_codegen::ir::Function;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleError, default_libcall_names};
use parking_lot::Mutex;

use crate::io::output;
use crate::vm::tier::{self, Code, Compiler, Unit};

/// Once there is this much code, the rest is interpreted.
const MAX_CODE_BYTES: usize = 128 << 20;
/// Each function takes whole pages.
const PAGE_BYTES: usize = 4 << 10;

static LIST_ASSEMBLY: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("BRAID_ASSEMBLY").is_some_and(|v| v != "0"));

/// Takes the value of `BRAID_JIT`. Nothing else is set up until something is hot.
pub fn enable(mode: &std::ffi::OsStr) -> Result<(), String> {
    match mode.to_str() {
        Some("off") => {}
        Some("eager") => tier::set_compiler(&Eager),
        Some("" | "on") => tier::set_compiler(&Background),
        _ => {
            return Err(format!(
                "BRAID_JIT must be on, off or eager, not {}",
                mode.display()
            ));
        }
    }
    Ok(())
}

struct Eager;

impl Compiler for Eager {
    fn is_eager(&self) -> bool {
        true
    }

    fn request(&self, unit: &'static Unit) {
        compile(unit);
    }
}

/// Compiles on a thread of its own, while the program runs on.
struct Background;

impl Compiler for Background {
    fn is_eager(&self) -> bool {
        false
    }

    fn request(&self, unit: &'static Unit) {
        static QUEUE: OnceLock<flume::Sender<&'static Unit>> = OnceLock::new();
        let queue = QUEUE.get_or_init(|| {
            let (sender, units) = flume::unbounded();
            // With no thread the queue is closed, and everything is interpreted.
            let _ = thread::Builder::new()
                .name("compiler".into())
                .spawn(move || units.into_iter().for_each(compile));
            sender
        });
        let _ = queue.send(unit);
    }
}

struct Backend {
    module: JITModule,
    context: cranelift_codegen::Context,
    detour: usize,
    code_bytes: usize,
}

/// `None` where the processor is not supported, or once executable memory has been refused.
static BACKEND: LazyLock<Mutex<Option<Backend>>> = LazyLock::new(|| Mutex::new(Backend::new()));

fn compile(unit: &'static Unit) {
    let mut backend = BACKEND.lock();
    let Some(working) = backend
        .as_mut()
        .filter(|_| graph::is_compilable(unit.routine))
    else {
        return;
    };
    match working.compile(unit) {
        Ok(code) => unit.install(code),
        Err(Failure::Unstable) => {}
        // Its memory is left as it is, since code in it may be running.
        Err(Failure::NoMemory) => std::mem::forget(backend.take()),
    }
}

enum Failure {
    /// The types in its loops did not settle.
    Unstable,
    NoMemory,
}

impl Backend {
    fn new() -> Option<Backend> {
        let mut flags = settings::builder();
        let verify = if cfg!(debug_assertions) {
            "true"
        } else {
            "false"
        };
        for (name, value) in [
            ("opt_level", "speed"),
            ("enable_verifier", verify),
            ("unwind_info", "false"),
        ] {
            flags
                .set(name, value)
                .expect("Cranelift has these settings");
        }
        let isa = cranelift_native::builder()
            .ok()?
            .finish(settings::Flags::new(flags))
            .ok()?;
        // Calls go to whole addresses, so code may lie anywhere. Cranelift's arena would panic at a refusal.
        let module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let mut backend = Backend {
            context: module.make_context(),
            module,
            detour: 0,
            code_bytes: 0,
        };
        let detour = assembler::detour(backend.module.isa().default_call_conv());
        backend.detour = backend
            .define(detour, "the detour")
            .ok()?
            .expose_provenance();
        Some(backend)
    }

    fn compile(&mut self, unit: &'static Unit) -> Result<Code, Failure> {
        let function =
            translate::translate(unit, self.module.isa().default_call_conv(), self.detour);
        let code = self.define(
            function.ok_or(Failure::Unstable)?,
            &format!("unit {} from {}", unit.routine.name, unit.at),
        )?;
        // SAFETY: the function was built with this signature, and its memory is never freed.
        Ok(unsafe { std::mem::transmute::<*const u8, Code>(code) })
    }

    fn define(&mut self, function: Function, title: &str) -> Result<*const u8, Failure> {
        if self.code_bytes >= MAX_CODE_BYTES {
            return Err(Failure::NoMemory);
        }
        self.context.clear();
        self.context.set_disasm(*LIST_ASSEMBLY);
        self.context.func = function;
        let id = self
            .module
            .declare_anonymous_function(&self.context.func.signature)
            .map_err(|_| Failure::NoMemory)?;
        match self.module.define_function(id, &mut self.context) {
            Err(ModuleError::Compilation(error)) => {
                panic!("we made invalid code for {title}: {error:?}")
            }
            defined => defined.map_err(|_| Failure::NoMemory)?,
        }
        self.module
            .finalize_definitions()
            .map_err(|_| Failure::NoMemory)?;
        let length = self
            .context
            .compiled_code()
            .map_or(0, |code| code.code_buffer().len());
        self.code_bytes += length.next_multiple_of(PAGE_BYTES);
        if let Some(listing) = self
            .context
            .compiled_code()
            .and_then(|code| code.vcode.as_ref())
        {
            output::print_error(format!("{title}\n{listing}"));
        }
        Ok(self.module.get_finalized_function(id))
    }
}
