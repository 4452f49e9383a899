//! Small process-wide ids. They mean the same in every isolate, so shared code can hold them.

use std::fmt;
use std::sync::LazyLock;

use foldhash::HashMap;
use parking_lot::RwLock;

/// An interned name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol(pub(crate) u32);

static NAMES: LazyLock<boxcar::Vec<&'static str>> =
    LazyLock::new(|| boxcar::vec!["<none>", "<call>"]);
static SYMBOLS: LazyLock<RwLock<HashMap<&'static str, Symbol>>> = LazyLock::new(RwLock::default);

impl Symbol {
    /// Marks an empty slot in a table. No text interns to it.
    pub(crate) const NONE: Symbol = Symbol(0);
    /// The member that is looked up when a value other than a function is called.
    pub const CALL: Symbol = Symbol(1);

    pub fn new(name: &str) -> Symbol {
        if let Some(symbol) = Symbol::existing(name) {
            return symbol;
        }
        let mut symbols = SYMBOLS.write();
        let name: &'static str = String::leak(name.to_owned());
        *symbols
            .entry(name)
            .or_insert_with(|| Symbol(NAMES.push(name) as u32))
    }

    /// Looks a name up without interning it. Symbols are never freed, so prefer this for users' text.
    pub fn existing(name: &str) -> Option<Symbol> {
        SYMBOLS.read().get(name).copied()
    }

    pub fn name(self) -> &'static str {
        NAMES[self.0 as usize]
    }
}

/// A [`Symbol`] that is interned once, on first use.
#[macro_export]
macro_rules! symbol {
    ($name:expr) => {{
        static SYMBOL: ::std::sync::OnceLock<$crate::code::Symbol> = ::std::sync::OnceLock::new();
        *SYMBOL.get_or_init(|| $crate::code::Symbol::new($name))
    }};
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{self}")
    }
}

/// A global variable. The slot is shared; each isolate has its own value for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Global(pub(crate) u32);

type GlobalKey = (Symbol, Symbol);

static GLOBAL_KEYS: boxcar::Vec<GlobalKey> = boxcar::Vec::new();
static GLOBALS: LazyLock<RwLock<HashMap<GlobalKey, Global>>> = LazyLock::new(RwLock::default);

impl Global {
    /// The one global of this name in `home`, which is a module or whatever else the language likes.
    pub fn new(home: Symbol, name: Symbol) -> Global {
        Global::existing(home, name).unwrap_or_else(|| {
            *GLOBALS
                .write()
                .entry((home, name))
                .or_insert_with(|| Global(GLOBAL_KEYS.push((home, name)) as u32))
        })
    }

    pub fn existing(home: Symbol, name: Symbol) -> Option<Global> {
        GLOBALS.read().get(&(home, name)).copied()
    }

    pub fn home(self) -> Symbol {
        GLOBAL_KEYS[self.0 as usize].0
    }

    pub fn name(self) -> Symbol {
        GLOBAL_KEYS[self.0 as usize].1
    }
}

impl fmt::Debug for Global {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.name())
    }
}

/// Where a value's methods are found.
///
/// Ids come in pairs: an even one for a class's instances, and the next, its *meta* side, for the class
/// itself. Built-in classes have the same id in every isolate; the rest are numbered by their heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(pub(crate) u32);

/// Declares an id for each of a front end's own built-in classes.
#[macro_export]
macro_rules! class_ids {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "the variants only count")]
        enum Index { $($name),* }

        $(pub const $name: $crate::code::ClassId = $crate::code::ClassId::own(Index::$name as u32);)*
    };
}

impl ClassId {
    pub const NIL: ClassId = ClassId::nth(0);
    pub const BOOL: ClassId = ClassId::nth(1);
    /// Integers of every width up to 128 bits.
    pub const INT: ClassId = ClassId::nth(2);
    pub const FLOAT: ClassId = ClassId::nth(3);
    pub const SYMBOL: ClassId = ClassId::nth(4);
    pub const STRING: ClassId = ClassId::nth(5);
    pub const LIST: ClassId = ClassId::nth(6);
    pub const DICT: ClassId = ClassId::nth(7);
    /// Closures, natives and bound methods.
    pub const FUNCTION: ClassId = ClassId::nth(8);
    pub const BYTES: ClassId = ClassId::nth(9);
    pub const BIGINT: ClassId = ClassId::nth(10);
    /// Cells, markers and whatever else programs never see.
    pub const INTERNAL: ClassId = ClassId::nth(11);

    /// The id of a language's `n`th built-in class of its own.
    pub const fn own(n: u32) -> ClassId {
        ClassId::nth(ClassId::INTERNAL.0 / 2 + 1 + n)
    }

    pub(crate) const fn nth(n: u32) -> ClassId {
        ClassId(n * 2)
    }

    pub(crate) const fn index(self) -> usize {
        self.0 as usize / 2
    }

    pub const fn meta(self) -> ClassId {
        ClassId(self.0 | 1)
    }

    pub const fn instance_side(self) -> ClassId {
        ClassId(self.0 & !1)
    }

    pub const fn is_meta(self) -> bool {
        self.0 & 1 == 1
    }

    /// The side of this class that `other` is of its own.
    pub const fn on_side_of(self, other: ClassId) -> ClassId {
        ClassId(self.0 & !1 | other.0 & 1)
    }
}
