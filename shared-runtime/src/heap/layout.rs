use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::code::Symbol;

/// The fields of an instance, in order. Equal lists share one layout throughout the process, so an inline
/// cache that one isolate fills is right in all.
pub struct Layout {
    id: u16,
    fields: &'static [Symbol],
    slots: HashMap<Symbol, u16>,
}

/// This many fields are quicker to search than to hash.
const SCAN_LIMIT: usize = 8;

static BY_ID: boxcar::Vec<Layout> = boxcar::Vec::new();
/// By id, how many fields. The collector asks this of every instance, so it takes one load.
static WIDTHS: [AtomicU16; 1 << 16] = [const { AtomicU16::new(0) }; 1 << 16];
static BY_FIELDS: LazyLock<Mutex<HashMap<&'static [Symbol], &'static Layout>>> =
    LazyLock::new(Mutex::default);

impl Layout {
    /// The most fields in a class, and the most distinct lists of fields in a process.
    pub const LIMIT: usize = 65_000;

    /// `None` past the limit.
    pub fn of(fields: &[Symbol]) -> Option<&'static Layout> {
        let mut known = BY_FIELDS.lock();
        if let Some(layout) = known.get(fields) {
            return Some(layout);
        }
        if known.len() > Layout::LIMIT || fields.len() > Layout::LIMIT {
            return None;
        }
        let fields: &'static [Symbol] = fields.to_vec().leak();
        // Zero is the layout of everything that is not an instance.
        let layout = Layout {
            id: known.len() as u16 + 1,
            fields,
            slots: fields.iter().copied().zip(0..).collect(),
        };
        WIDTHS[usize::from(layout.id)].store(fields.len() as u16, Ordering::Relaxed);
        let layout = &BY_ID[BY_ID.push(layout)];
        known.insert(fields, layout);
        Some(layout)
    }

    pub fn empty() -> &'static Layout {
        static EMPTY: LazyLock<&Layout> =
            LazyLock::new(|| Layout::of(&[]).expect("every class starts with this one"));
        &EMPTY
    }

    #[inline(always)]
    pub(super) fn by_id(id: u16) -> &'static Layout {
        &BY_ID[usize::from(id) - 1]
    }

    #[inline(always)]
    pub(super) fn width_of(id: u16) -> usize {
        WIDTHS[usize::from(id)].load(Ordering::Relaxed).into()
    }

    #[inline(always)]
    pub(crate) fn id(&self) -> u16 {
        self.id
    }

    pub(super) fn address(&'static self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    #[inline(always)]
    pub fn fields(&self) -> &'static [Symbol] {
        self.fields
    }

    #[inline]
    pub fn slot(&self, name: Symbol) -> Option<usize> {
        match self.fields {
            few if few.len() <= SCAN_LIMIT => few.iter().rposition(|&field| field == name),
            _ => self.slots.get(&name).map(|&slot| slot.into()),
        }
    }
}
