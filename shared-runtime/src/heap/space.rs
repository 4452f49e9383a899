//! Memory for objects: blocks of equal cells, each with a free list.
//!
//! A block is *fresh* once it has been allocated from, and only fresh blocks can hold young objects, so
//! a minor collection sweeps nothing else. After a sweep a block is *open* or *full*.
//!
//! A nursery too large for the cache is swept lazily: each block just before it is allocated from again, so that
//! it is fetched once rather than twice. The next collection sweeps whatever is left.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use super::object::body_of;
use super::prefetch::prefetch;
use super::{Header, Kind, paging, text};
use crate::code::ClassId;

const WORD: usize = size_of::<Header>();
/// A larger object has a block to itself.
const LARGEST_CELL: usize = 256;
const SIZES: usize = LARGEST_CELL / WORD + 1;
/// Blocks grow with the heap, so that a small isolate stays small.
const BLOCK_BYTES: std::ops::RangeInclusive<usize> = 512..=16 * 1024;
/// A heap of this size takes its blocks larger still, and has its pages mapped in advance.
const LARGE_HEAP_BYTES: usize = 4 * 1024 * 1024;
const LARGE_BLOCK_BYTES: usize = 64 * 1024;
/// Whether every object has a block to itself, for a memory checker.
const APART: bool = cfg!(feature = "memcheck");
/// How many cells ahead a sweep asks for memory.
const SWEEP_AHEAD: usize = 48;

#[repr(C)]
struct FreeCell {
    header: Header,
    next: Option<NonNull<FreeCell>>,
}

struct Block {
    start: NonNull<Header>,
    cell_bytes: usize,
    cells: usize,
    free: Option<NonNull<FreeCell>>,
    free_cells: usize,
}

impl Block {
    fn new(cell_bytes: usize, cells: usize) -> Block {
        let layout = Block::layout(cell_bytes * cells);
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        let mut block = Block {
            start: start.cast(),
            cell_bytes,
            cells,
            free: None,
            free_cells: 0,
        };
        for index in (0..cells).rev() {
            block.release(block.cell(index));
        }
        block
    }

    fn layout(bytes: usize) -> Layout {
        Layout::array::<Header>(bytes / WORD).expect("objects are at most a few megabytes")
    }

    #[inline(always)]
    fn cell(&self, index: usize) -> NonNull<Header> {
        // SAFETY: callers stay below `cells`.
        unsafe { self.start.byte_add(index * self.cell_bytes) }
    }

    #[inline(always)]
    fn release(&mut self, cell: NonNull<Header>) {
        let header = Header::new(Kind::Free, ClassId::INTERNAL, 0);
        // SAFETY: the cell is ours, holds nothing, and is at least two words long.
        unsafe {
            cell.cast().write(FreeCell {
                header,
                next: self.free,
            })
        };
        self.free = Some(cell.cast());
        self.free_cells += 1;
    }

    /// Frees every object that lacks this colour.
    fn sweep(&mut self, colour: u8) {
        (self.free, self.free_cells) = (None, 0);
        for index in (0..self.cells).rev() {
            let cell = self.cell(index);
            prefetch(self.cell(index.saturating_sub(SWEEP_AHEAD)), 1);
            // SAFETY: every cell starts with a header. An unmarked object is unreachable, and is dropped once.
            unsafe {
                let header = cell.read();
                if header.flags & colour != 0 {
                    continue;
                }
                match header.kind {
                    _ if header.flags & Header::OWNS == 0 => {}
                    Kind::Str => text::drop_long(cell),
                    _ => body_of(cell).drop_in_place(),
                }
            }
            self.release(cell);
        }
    }

    fn bytes(&self) -> usize {
        self.cell_bytes * self.cells
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.free_cells < self.cells {
            self.sweep(0);
        }
        // SAFETY: this is the allocation that `new` made.
        unsafe { alloc::dealloc(self.start.as_ptr().cast(), Block::layout(self.bytes())) }
    }
}

pub struct Space {
    /// By size in words, the cells that are being allocated from.
    free: [Option<NonNull<FreeCell>>; SIZES],
    fresh: Vec<Block>,
    /// By size in words.
    open: Vec<Vec<Block>>,
    /// By size in words. Their dead objects were young, so they have neither colour.
    unswept: Vec<Vec<Block>>,
    full: Vec<Block>,
    committed: usize,
    /// The most that has been committed.
    peak: usize,
}

impl Space {
    pub fn new() -> Space {
        Space {
            free: [None; SIZES],
            fresh: Vec::new(),
            open: Vec::new(),
            unswept: Vec::new(),
            full: Vec::new(),
            committed: 0,
            peak: 0,
        }
    }

    #[inline(always)]
    fn words(bytes: usize) -> usize {
        bytes.max(size_of::<FreeCell>()).div_ceil(WORD)
    }

    /// The offset of the free list for this size, if it has one.
    pub fn free_list(bytes: usize) -> Option<usize> {
        let words = Space::words(bytes);
        (words < SIZES).then_some(std::mem::offset_of!(Space, free) + words * size_of::<usize>())
    }

    /// A cell of at least this size, if one is at hand. The caller must write a header into it.
    #[inline(always)]
    pub fn take(&mut self, bytes: usize) -> Option<NonNull<Header>> {
        let list = self.free.get_mut(Space::words(bytes))?;
        let cell = (*list)?;
        // SAFETY: a cell on a free list is a `FreeCell`.
        *list = unsafe { cell.as_ref() }.next;
        Some(cell.cast())
    }

    /// Starts on another block. Gives a cell, and how many bytes the block has put at our disposal.
    pub fn refill(&mut self, bytes: usize) -> (NonNull<Header>, usize) {
        let words = Space::words(bytes);
        // These go first, as the next collection would have to sweep them anyway.
        while let Some(mut block) = self.unswept.get_mut(words).and_then(Vec::pop) {
            block.sweep(Header::COLOURS);
            if self.shelve(block) {
                break;
            }
        }
        let mut block = self
            .open
            .get_mut(words)
            .and_then(Vec::pop)
            .unwrap_or_else(|| {
                let wanted = match self.committed {
                    LARGE_HEAP_BYTES.. => LARGE_BLOCK_BYTES,
                    small => (small / 8).clamp(*BLOCK_BYTES.start(), *BLOCK_BYTES.end()),
                };
                let block = Block::new(
                    words * WORD,
                    if words < SIZES && !APART {
                        wanted / (words * WORD)
                    } else {
                        1
                    },
                );
                self.committed += block.bytes();
                if self.committed > self.peak.max(LARGE_HEAP_BYTES) {
                    self.peak = self.committed;
                    paging::map_beyond(block.start.addr().get() + block.bytes());
                }
                block
            });
        let cell = block.free.take().expect("an open block has a free cell");
        if let Some(list) = self.free.get_mut(words) {
            // SAFETY: as in `take`.
            *list = unsafe { cell.as_ref() }.next;
        }
        let gained = std::mem::take(&mut block.free_cells) * block.cell_bytes;
        self.fresh.push(block);
        (cell.cast(), gained)
    }

    /// Frees the young objects that were not marked, perhaps `lazily`.
    pub fn sweep_young(&mut self, lazily: bool) {
        let mut blocks = self.begin_sweep();
        if lazily {
            self.unswept.resize_with(SIZES, Vec::new);
        }
        let left_over: Vec<Block> = self
            .unswept
            .iter_mut()
            .flat_map(|unswept| unswept.drain(..))
            .collect();
        for (mut block, lazily) in left_over
            .into_iter()
            .map(|it| (it, false))
            .chain(blocks.drain(..).map(|it| (it, lazily)))
        {
            match self
                .unswept
                .get_mut(block.cell_bytes / WORD)
                .filter(|_| lazily)
            {
                Some(unswept) => unswept.push(block),
                None => {
                    block.sweep(Header::COLOURS);
                    self.shelve(block);
                }
            }
        }
        self.fresh = blocks;
    }

    /// Frees every object that lacks this colour, and returns the empty blocks beyond `spare_bytes`.
    pub fn sweep_all(&mut self, colour: u8, mut spare_bytes: usize) {
        let mut blocks = self.begin_sweep();
        blocks.append(&mut self.full);
        self.open
            .iter_mut()
            .chain(&mut self.unswept)
            .for_each(|sized| blocks.append(sized));
        for mut block in blocks {
            block.sweep(colour);
            let is_empty = block.free_cells == block.cells;
            spare_bytes = spare_bytes.saturating_sub(if is_empty { block.bytes() } else { 0 });
            if is_empty && spare_bytes == 0 {
                self.committed -= block.bytes()
            } else {
                self.shelve(block);
            }
        }
    }

    /// Gives the fresh blocks.
    fn begin_sweep(&mut self) -> Vec<Block> {
        self.free = [None; SIZES];
        self.open.resize_with(SIZES, Vec::new);
        std::mem::take(&mut self.fresh)
    }

    /// Puts away a block that has been swept. True if it is open.
    fn shelve(&mut self, block: Block) -> bool {
        match self
            .open
            .get_mut(block.cell_bytes / WORD)
            .filter(|_| !APART)
        {
            None if block.free_cells > 0 => self.committed -= block.bytes(),
            Some(open) if block.free_cells * 4 >= block.cells => {
                open.push(block);
                return true;
            }
            // Sweeping it again would cost more than its few free cells are worth.
            _ => self.full.push(block),
        }
        false
    }

    pub fn has_young(&self) -> bool {
        !self.fresh.is_empty()
    }

    /// Every cell, free ones included.
    pub fn cells(&self) -> impl Iterator<Item = NonNull<Header>> {
        let blocks = self
            .fresh
            .iter()
            .chain(self.open.iter().chain(&self.unswept).flatten())
            .chain(&self.full);
        blocks.flat_map(|block| (0..block.cells).map(|index| block.cell(index)))
    }
}
