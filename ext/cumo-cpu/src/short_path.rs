//! One op on a small array, with no program, plan or threads.

use std::mem::MaybeUninit;
use std::slice;

use cumo_ir::{Address, DType, Extents, Fold, Layout, Op, Result, Scalar, Signature};

use self::Argument::{Dense, Repeated};
use crate::bits;
use crate::folds::{Accumulator, RowFolder};
use crate::halves::Conversion;
use crate::kernels::{self, Byte};
use crate::tiles::transfer;
use crate::tiles::walk::Walk;

/// The most elements for which running an op costs less than recording it. At this size a long formula of DFloats takes
/// as long either way, and a statement that is read or written somewhere takes half as long at once.
pub const SHORT_PATH_LIMIT: usize = 4096;
/// Copies on the stack have so many, since a fiber's is small. It is a whole number of words of Bits.
const TILE_LEN: usize = 1024;

/// The most elements that [`fold`] takes in a row, and the most columns.
pub const SHORT_FOLD_LIMIT: usize = cumo_ir::MAX_SHORT_ROW;
pub const SHORT_FOLD_COLUMNS: usize = crate::folds::MAX_LANES;

type Tile = MaybeUninit<[[u64; 2]; TILE_LEN]>;

/// An argument of [`apply`]: `len` dense elements (packed from bit 0, for Bit), or one element repeated.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Dense(Address),
    Repeated(&'a Scalar),
}

/// # Safety
/// The arguments are of the op's dtypes and hold `len` elements; `output` is a new block for as many results.
#[inline]
pub unsafe fn apply(op: Op, on: DType, len: usize, args: &[Argument<'_>], output: Address) {
    let signature = op.signature(on).expect("the op runs on the dtype");
    let is_uniform = on != DType::Bit && !signature.is_widened && signature.args.iter().all(|&arg| arg == on);
    // SAFETY: the caller's promise; each slice is as long as the kernel takes it to be.
    unsafe {
        if is_uniform && signature.result != DType::Bit {
            let kernels = kernels::for_op(op, on);
            let all = |address| slice::from_raw_parts(address as *const Byte, len * on.size());
            let one = |scalar: &Scalar| slice::from_raw_parts(scalar.bytes().as_ptr().cast(), on.size());
            let results = || slice::from_raw_parts_mut(output as *mut Byte, len * signature.result.size());
            match (args, kernels.repeated) {
                (&[Dense(x)], _) => return (kernels.dense)(results(), all(x), &[], &[]),
                (&[Dense(x), Dense(y)], _) => return (kernels.dense)(results(), all(x), all(y), &[]),
                (&[Repeated(x), Dense(y)], Some([kernel, _])) => return kernel(results(), one(x), all(y), &[]),
                (&[Dense(x), Repeated(y)], Some([_, kernel])) => return kernel(results(), all(x), one(y), &[]),
                _ => {}
            }
        }
        apply_in_tiles(op, on, signature, len, args, output)
    }
}

/// Where a tile starts among dense elements.
fn tile_at(start: Address, dtype: DType, first: usize) -> Address {
    start + (first * dtype.bits() / 8) as Address
}

/// # Safety
/// As for [`apply`].
#[inline(never)]
unsafe fn apply_in_tiles(op: Op, on: DType, signature: Signature, len: usize, args: &[Argument<'_>], output: Address) {
    for first in (0..len).step_by(TILE_LEN) {
        let mut own = [Dense(0); 3];
        for ((own, &argument), &dtype) in own.iter_mut().zip(args).zip(signature.args) {
            *own = if let Dense(start) = argument { Dense(tile_at(start, dtype, first)) } else { argument };
        }
        let (len, output) = (TILE_LEN.min(len - first), tile_at(output, signature.result, first));
        // SAFETY: the caller's promise holds for each stretch.
        unsafe { apply_to_tile(op, on, signature, len, &own[..args.len()], output) };
    }
}

/// # Safety
/// As for [`apply`], with no more than [`TILE_LEN`] elements.
#[inline]
unsafe fn apply_to_tile(op: Op, on: DType, signature: Signature, len: usize, args: &[Argument<'_>], output: Address) {
    if signature.is_widened {
        // SAFETY: the caller's promise.
        return unsafe { apply_widened(op, on, signature.result, len, args, output) };
    }
    let kernels = kernels::for_op(op, on);
    let (kernel, single) = match (kernels.repeated, args) {
        (Some([single_x, _]), [Repeated(_), _]) => (single_x, 0),
        (Some([_, single_y]), [_, Repeated(_)]) => (single_y, 1),
        _ => (kernels.dense, usize::MAX),
    };
    // SAFETY: the caller's promise, and it has the tiles.
    with_tiles(|tiles| unsafe { run(kernel, single, signature, len, args, output, tiles) })
}

/// # Safety
/// As for [`apply_to_tile`].
#[inline(never)]
unsafe fn apply_widened(op: Op, on: DType, result: DType, len: usize, args: &[Argument<'_>], output: Address) {
    let (wide, mut scalars) = (on.computes_in(), [Scalar::zero(on); 3]);
    let mut tiles = [const { MaybeUninit::<[f32; TILE_LEN]>::uninit() }; 4];
    let tiles = tiles.each_mut().map(|tile| tile.as_mut_ptr() as Address);
    let mut widened = [tiles[0], tiles[1], tiles[2]].map(Dense);
    // SAFETY: the caller's promise; each tile has room for `len` elements.
    unsafe {
        for (position, (argument, scalar)) in args.iter().zip(&mut scalars).enumerate() {
            match *argument {
                Dense(address) => Conversion::between(on, wide).run(address, tiles[position], len),
                Repeated(value) => {
                    *scalar = value.cast(wide);
                    widened[position] = Repeated(scalar);
                }
            }
        }
        apply(op, wide, len, &widened[..args.len()], if result == on { tiles[3] } else { output });
        if result == on {
            Conversion::between(wide, on).run(tiles[3], output, len);
        }
    }
}

/// Apart, since a frame this large takes a while to set up.
#[inline(never)]
fn with_tiles(work: impl FnOnce([*mut u8; 4])) {
    work([const { Tile::uninit() }; 4].each_mut().map(|tile| tile.as_mut_ptr().cast()));
}

/// `single` is the position of the argument that the kernel takes one of.
///
/// # Safety
/// As for [`apply_to_tile`]. Each argument has a tile, and the result has the last.
#[inline]
unsafe fn run(
    kernel: kernels::Kernel,
    single: usize,
    signature: Signature,
    len: usize,
    args: &[Argument<'_>],
    output: Address,
    tiles: [*mut u8; 4],
) {
    let mut inputs: [&[Byte]; 3] = [&[]; 3];
    // SAFETY: the caller's promise; each tile has room for `len` elements of any dtype.
    unsafe {
        for (position, (argument, &dtype)) in args.iter().zip(signature.args).enumerate() {
            let tile = tiles[position];
            let (start, count) = match *argument {
                Repeated(scalar) if position == single => (scalar.bytes().as_ptr(), 1),
                Repeated(scalar) => {
                    transfer::repeat(dtype, scalar.bytes().as_ptr(), tile, len);
                    (tile.cast_const(), len)
                }
                Dense(address) if dtype == DType::Bit => {
                    bits::unpack(address as *const u8, 0, len, tile);
                    (tile.cast_const(), len)
                }
                Dense(address) => (address as *const u8, len),
            };
            inputs[position] = slice::from_raw_parts(start.cast(), count * dtype.size());
        }
        let is_packed = signature.result == DType::Bit;
        let results = if is_packed { tiles[3] } else { output as *mut u8 };
        kernel(
            slice::from_raw_parts_mut(results.cast(), len * signature.result.size()),
            inputs[0],
            inputs[1],
            inputs[2],
        );
        if is_packed {
            bits::pack(results, len, output as *mut u8, 0);
        }
    }
}

/// Copies the elements of a layout densely, and casts them. A cast must be one that has a kernel.
///
/// # Safety
/// The layout lies in the block and is not empty; `output` is a new block for its elements.
pub unsafe fn copy(block: Address, layout: &Layout, [from, to]: [DType; 2], output: Address) {
    let (walk, len) = (Walk::new(&layout.shape, layout.offset, &layout.strides), layout.size());
    // SAFETY: the caller's promise; each tile has room for its stretch in any dtype.
    unsafe {
        if from == to && to != DType::Bit {
            return transfer::load(from, block as _, &walk, 0, len, output as _);
        }
        with_tiles(|[loaded, bytes, ..]| {
            for first in (0..len).step_by(TILE_LEN) {
                let (len, output) = (TILE_LEN.min(len - first), tile_at(output, to, first));
                transfer::load(from, block as _, &walk, first, len, if from == to { bytes } else { loaded });
                if from != to {
                    Conversion::between(from, to).run(
                        loaded as _,
                        if to == DType::Bit { bytes as _ } else { output },
                        len,
                    );
                }
                if to == DType::Bit {
                    bits::pack(bytes, len, output as _, 0);
                }
            }
        })
    }
}

/// Copies dense numbers to the elements of a layout.
///
/// # Safety
/// The layout lies in the block, which nothing else uses, and is not empty; the source lies apart, and has as many.
pub unsafe fn place(source: Address, dtype: DType, block: Address, layout: &Layout) {
    let walk = Walk::new(&layout.shape, layout.offset, &layout.strides);
    // SAFETY: the caller's promise.
    unsafe { transfer::store(dtype, source as _, block as _, &walk, 0, layout.size()) }
}

/// Folds the rows or the columns of dense elements, with the same bits as a program would. The fold's `value` means
/// nothing.
///
/// # Safety
/// `input` holds the elements, at least one and not Bits; `output` is a new block for the results.
///
/// # Panics
/// Beyond [`SHORT_FOLD_LIMIT`] in a row, or for columns beyond [`SHORT_FOLD_COLUMNS`] or [`SHORT_PATH_LIMIT`] in all.
pub unsafe fn fold(
    fold: Fold,
    [dtype, result]: [DType; 2],
    input: Address,
    Extents { outer, along, inner }: Extents,
    output: Address,
) -> Result<()> {
    if inner == 1 {
        assert!(along <= SHORT_FOLD_LIMIT);
        let folder = RowFolder::new(fold, dtype, result, along)?;
        let mut folder = if outer > 1 { folder.for_many_rows()? } else { folder };
        // SAFETY: the caller's promise.
        unsafe { folder.fold(input as _, outer, output as _) };
        return Ok(());
    }
    // So few rows make one segment in a program too.
    assert!(outer == 1 && along * inner <= SHORT_PATH_LIMIT && inner <= SHORT_FOLD_COLUMNS);
    let mut accumulator = Accumulator::new(fold, dtype, result)?;
    // SAFETY: the caller's promise.
    unsafe {
        accumulator.fold_plane(input as _, [along, inner]);
        accumulator.finish(along, output as _);
    }
    Ok(())
}
