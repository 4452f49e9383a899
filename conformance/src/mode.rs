//! Ways to run a program that must not change what it does.

#[derive(Clone, Copy)]
pub struct Mode {
    pub name: &'static str,
    pub environment: &'static [(&'static str, &'static str)],
}

impl Mode {
    pub const DEFAULT: Mode = Mode {
        name: "default",
        environment: &[],
    };
    pub const GC_STRESS: Mode = Mode {
        name: "gc-stress",
        environment: &[("BRAID_GC_STRESS", "1")],
    };
    pub const JIT_OFF: Mode = Mode {
        name: "jit-off",
        environment: &[("BRAID_JIT", "off")],
    };
    pub const JIT_EAGER: Mode = Mode {
        name: "jit-eager",
        environment: &[("BRAID_JIT", "eager")],
    };
    pub const JIT_EAGER_GC_STRESS: Mode = Mode {
        name: "jit-eager-gc-stress",
        environment: &[("BRAID_JIT", "eager"), ("BRAID_GC_STRESS", "1")],
    };

    pub fn is_default(self) -> bool {
        self.environment.is_empty()
    }
}
