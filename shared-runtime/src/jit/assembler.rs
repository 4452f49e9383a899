//! Shorthand for Cranelift's instructions, and the encoding of values in them.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, F64X2, I16, I64, I64X2};
use cranelift_codegen::ir::{
    AbiParam, Block, BlockArg, Endianness, Function, InstBuilder, MemFlagsData, Signature, Type,
    UserFuncName,
};
use cranelift_codegen::isa::CallConv;

use crate::heap::value::{FLOAT_OFFSET, INT_SHIFT, INT_TAG, NOT_OBJECT};
use crate::vm::helpers;

/// A value in the code that is being built.
pub type Ssa = cranelift_codegen::ir::Value;

pub const TRUSTED: MemFlagsData = MemFlagsData::trusted();

/// Every argument and result of a helper or a compiled routine is one word.
pub fn signature(args: usize, convention: CallConv) -> Signature {
    Signature {
        params: vec![AbiParam::new(I64); args],
        returns: vec![AbiParam::new(I64)],
        call_conv: convention,
    }
}

fn detour_signature() -> Signature {
    Signature {
        returns: Vec::new(),
        ..signature(4, CallConv::PreserveAll)
    }
}

/// Calls a helper with the VM and two more words, keeps its result in the VM, and disturbs no register.
/// The register allocator does not know that a call is rare, and would otherwise spill a whole loop for it.
pub fn detour(convention: CallConv) -> Function {
    let mut function = Function::with_name_signature(UserFuncName::default(), detour_signature());
    let mut assembler = Assembler {
        cursor: FuncCursor::new(&mut function),
        detour: 0,
    };
    let entry = assembler.block();
    let [vm, first, second, helper] = [(); 4].map(|()| assembler.parameter(entry, I64));
    assembler.switch_to(entry);
    let signature = assembler
        .cursor
        .func
        .import_signature(signature(3, convention));
    let call = assembler
        .ins()
        .call_indirect(signature, helper, &[vm, first, second]);
    let result = assembler.cursor.func.dfg.first_result(call);
    assembler.store(result, vm, helpers::ASIDE);
    assembler.ins().return_(&[]);
    function
}

pub struct Assembler<'f> {
    pub cursor: FuncCursor<'f>,
    /// The address of the code that [`detour`] builds.
    pub detour: usize,
}

impl<'f> Assembler<'f> {
    pub fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    /// A block after the current one. It is as cold as that, unless told otherwise.
    pub fn block(&mut self) -> Block {
        let (block, current) = (
            self.cursor.func.dfg.make_block(),
            self.cursor.current_block(),
        );
        let layout = &mut self.cursor.func.layout;
        layout.append_block(block);
        if current.is_some_and(|current| layout.is_cold(current)) {
            layout.set_cold(block);
        }
        block
    }

    pub fn cold_block(&mut self) -> Block {
        let block = self.block();
        self.cursor.func.layout.set_cold(block);
        block
    }

    pub fn is_cold(&self) -> bool {
        self.cursor.func.layout.is_cold(self.current())
    }

    /// Says that the current block is seldom reached.
    pub fn make_cold(&mut self) {
        let block = self.current();
        self.cursor.func.layout.set_cold(block);
    }

    pub fn parameter(&mut self, block: Block, of: Type) -> Ssa {
        self.cursor.func.dfg.append_block_param(block, of)
    }

    pub fn current(&self) -> Block {
        self.cursor
            .current_block()
            .expect("the cursor is always in a block")
    }

    pub fn switch_to(&mut self, block: Block) {
        self.cursor.goto_bottom(block);
    }

    pub fn jump(&mut self, block: Block, args: &[Ssa]) {
        let args: Vec<BlockArg> = args.iter().map(|&arg| arg.into()).collect();
        self.ins().jump(block, &args);
    }

    /// Carries on here if `condition` equals `sense`, and otherwise goes to `other`.
    pub fn stay_if(&mut self, condition: Ssa, sense: bool, other: Block) {
        let here = self.block();
        let (yes, no) = if sense { (here, other) } else { (other, here) };
        self.ins().brif(condition, yes, &[], no, &[]);
        self.switch_to(here);
    }

    /// Gives `usual` if `condition` holds, and otherwise what `rare` computes, out of line.
    pub fn unless(
        &mut self,
        condition: Ssa,
        usual: Ssa,
        rare: impl FnOnce(&mut Self) -> Ssa,
    ) -> Ssa {
        let (other, join) = (self.cold_block(), self.block());
        let result = self.parameter(join, self.cursor.func.dfg.value_type(usual));
        self.ins()
            .brif(condition, join, &[usual.into()], other, &[]);
        self.switch_to(other);
        let computed = rare(self);
        self.jump(join, &[computed]);
        self.switch_to(join);
        result
    }

    pub fn word(&mut self, bits: u64) -> Ssa {
        self.ins().iconst(I64, bits as i64)
    }

    pub fn address<T>(&mut self, target: *const T) -> Ssa {
        self.word(target.expose_provenance() as u64)
    }

    pub fn compare(&mut self, relation: IntCC, left: Ssa, right: u64) -> Ssa {
        self.ins().icmp_imm_s(relation, left, right as i64)
    }

    pub fn equals(&mut self, left: Ssa, right: u64) -> Ssa {
        self.compare(IntCC::Equal, left, right)
    }

    /// The address of a word in a row.
    pub fn index(&mut self, row: Ssa, index: Ssa) -> Ssa {
        let bytes = self.ins().ishl_imm_u(index, 3);
        self.ins().iadd(row, bytes)
    }

    pub fn load(&mut self, base: Ssa, offset: usize) -> Ssa {
        self.ins().load(I64, TRUSTED, base, offset as i32)
    }

    /// Loads something narrower than a word, as a word.
    pub fn load_narrow(&mut self, of: Type, base: Ssa, offset: usize) -> Ssa {
        match of.bytes() {
            1 => self.ins().uload8(I64, TRUSTED, base, offset as i32),
            2 => self.ins().uload16(I64, TRUSTED, base, offset as i32),
            _ => self.ins().uload32(TRUSTED, base, offset as i32),
        }
    }

    /// Whether something narrower than a word holds this value.
    pub fn holds(&mut self, of: Type, base: Ssa, offset: usize, expected: u64) -> Ssa {
        let narrow = self.ins().load(of, TRUSTED, base, offset as i32);
        self.ins().icmp_imm_u(IntCC::Equal, narrow, expected as i64)
    }

    pub fn store(&mut self, value: Ssa, base: Ssa, offset: usize) {
        self.ins().store(TRUSTED, value, base, offset as i32);
    }

    pub fn call(&mut self, callee: Ssa, args: &[Ssa]) -> Ssa {
        let signature = signature(args.len(), self.cursor.func.signature.call_conv);
        let signature = self.cursor.func.import_signature(signature);
        let call = self.ins().call_indirect(signature, callee, args);
        self.cursor.func.dfg.first_result(call)
    }

    /// Like `call`, for a helper that is rarely needed, and cannot raise, call or park.
    pub fn call_aside(&mut self, helper: *const (), [vm, first, second]: [Ssa; 3]) -> Ssa {
        let signature = self.cursor.func.import_signature(detour_signature());
        let (detour, helper) = (self.word(self.detour as u64), self.address(helper));
        self.ins()
            .call_indirect(signature, detour, &[vm, first, second, helper]);
        self.load(vm, helpers::ASIDE)
    }

    pub fn is_int(&mut self, boxed: Ssa) -> Ssa {
        // A shift, as a comparison would need the tag in a register.
        let tag = self.ins().sshr_imm_u(boxed, i64::from(64 - INT_SHIFT));
        self.equals(tag, u64::MAX)
    }

    pub fn is_float(&mut self, boxed: Ssa) -> Ssa {
        let bits = self
            .ins()
            .iadd_imm_s(boxed, FLOAT_OFFSET.wrapping_neg() as i64);
        self.compare(IntCC::UnsignedLessThan, bits, INT_TAG - FLOAT_OFFSET)
    }

    pub fn is_object(&mut self, boxed: Ssa) -> Ssa {
        let bits = self.ins().band_imm_s(boxed, NOT_OBJECT as i64);
        self.equals(bits, 0)
    }

    /// Unboxed integers are *scaled*: shifted up, so that the overflow flag guards their 50 bits.
    pub fn unbox_int(&mut self, boxed: Ssa) -> Ssa {
        self.scale(boxed)
    }

    pub fn box_int(&mut self, scaled: Ssa) -> Ssa {
        let low = self.ins().ushr_imm_u(scaled, i64::from(INT_SHIFT));
        self.ins().bor_imm_s(low, INT_TAG as i64)
    }

    pub fn scale(&mut self, integer: Ssa) -> Ssa {
        self.ins().ishl_imm_u(integer, i64::from(INT_SHIFT))
    }

    pub fn unscale(&mut self, scaled: Ssa) -> Ssa {
        self.ins().sshr_imm_u(scaled, i64::from(INT_SHIFT))
    }

    pub fn int_to_float(&mut self, scaled: Ssa) -> Ssa {
        let integer = self.unscale(scaled);
        self.ins().fcvt_from_sint(F64, integer)
    }

    pub fn unbox_float(&mut self, boxed: Ssa) -> Ssa {
        let bits = self
            .ins()
            .iadd_imm_s(boxed, FLOAT_OFFSET.wrapping_neg() as i64);
        self.ins().bitcast(F64, MemFlagsData::new(), bits)
    }

    /// Whether a value in memory is a float, and that float. It is decoded in its own register, as a trip through
    /// an integer one takes several cycles.
    pub fn load_float(&mut self, base: Ssa, offset: usize) -> (Ssa, Ssa) {
        let top = self.load_narrow(
            I16,
            base,
            offset + if cfg!(target_endian = "little") { 6 } else { 0 },
        );
        let top = self.ins().iadd_imm_s(top, -((FLOAT_OFFSET >> 48) as i64));
        let is_float = self.compare(IntCC::UnsignedLessThan, top, (INT_TAG - FLOAT_OFFSET) >> 48);

        let little = MemFlagsData::new().with_endianness(Endianness::Little);
        let offsets = self.cursor.func.dfg.constants.insert(
            [FLOAT_OFFSET.wrapping_neg().to_le_bytes(); 2]
                .concat()
                .into(),
        );
        let (boxed, offsets) = (
            self.ins().load(F64, TRUSTED, base, offset as i32),
            self.ins().vconst(I64X2, offsets),
        );
        let vector = self.ins().splat(F64X2, boxed);
        let bits = self.ins().bitcast(I64X2, little, vector);
        let sum = self.ins().iadd(bits, offsets);
        let vector = self.ins().bitcast(F64X2, little, sum);
        (is_float, self.ins().extractlane(vector, 0))
    }

    pub fn box_float(&mut self, float: Ssa) -> Ssa {
        let bits = self.ins().bitcast(I64, MemFlagsData::new(), float);
        self.ins().iadd_imm_s(bits, FLOAT_OFFSET as i64)
    }
}
