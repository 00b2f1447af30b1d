//! Plans for programs that only store.

use std::borrow::Cow;

use cumo_ir::{AccessId, DType, Program, StepKind};

use super::design::{BLOCK_THREADS, Design, SMALL_SIZE, Shape, Skeleton, is_heavy, is_packed};
use super::launch::{Launch, Plan};

/// The side of `map_squares.cuh`'s squares.
const SQUARE: usize = 32;
/// The bytes of the widest load, and the most that a thread takes of one operand at a time.
const VECTOR_BYTES: usize = 16;
const MAX_PACK_BYTES: usize = 64;
/// What a thread holds of all operands together. More takes so many registers that few threads run at once.
const MAX_THREAD_BYTES: usize = 256;
/// What a GPU's L2 keeps of broadcast operands while the others stream through it.
const CACHED_BYTES: usize = 8 << 20;
/// With more, the blocks that run together would be far apart in memory, and their idle ones too many.
const MAX_STRETCHES: usize = 64;
/// Up to this cost for an element, drawing it is most of the work, and a thread that draws more spreads its round keys.
const DRAW_COST: usize = 48;

/// The accesses that walk memory without a displacement, with their dtypes.
fn walked(program: &Program) -> impl Iterator<Item = (AccessId, DType)> + Clone {
    let loads = program
        .steps
        .iter()
        .filter_map(|step| if let StepKind::Load(access) = step.kind { Some((access, step.dtype)) } else { None });
    loads.chain(
        program
            .stores
            .iter()
            .filter(|store| store.displacement.is_none())
            .map(|store| (store.access, program.dtype_of(store.value))),
    )
}

/// How many neighbours a thread should take so that its loads and stores are wide.
pub fn pack_len(program: &Program) -> usize {
    let moves = |&(access, _): &(AccessId, DType)| {
        program.accesses[access as usize].strides.last().is_some_and(|&stride| stride != 0)
    };
    let sizes = walked(program).filter(moves).filter(|(_, dtype)| *dtype != DType::Bit).map(|(_, dtype)| dtype.size());
    let (narrowest, widest) = (sizes.clone().min().unwrap_or(1), sizes.max().unwrap_or(1));
    let pack =
        (VECTOR_BYTES / narrowest).min(MAX_PACK_BYTES / widest).min(if is_heavy(program) { 2 } else { VECTOR_BYTES });
    // A whole byte of Bits needs no atomics, and a generator makes four words at a time.
    if program.stores.iter().any(|store| program.dtype_of(store.value) == DType::Bit) {
        return pack.max(8);
    }
    let pack = if program.streams.is_empty() { pack } else { pack.max(4) };
    // Neighbouring threads then read neighbouring words.
    let unaligned = walked(program).filter(moves).filter(|&(access, _)| !is_packed(program, access, pack));
    unaligned
        .filter(|(_, dtype)| *dtype != DType::Bit)
        .fold(pack, |pack, (_, dtype)| pack.min((4 / dtype.size()).max(1)))
}

pub fn plan(program: &Program) -> (Cow<'_, Program>, Plan) {
    let size = program.size();
    let may_reorder =
        size > SMALL_SIZE && program.shape.len() > 1 && program.stores.iter().all(|store| store.displacement.is_none());
    let program = if may_reorder { program.in_store_order() } else { Cow::Borrowed(program) };
    let stores_bits = program.stores.iter().any(|store| program.dtype_of(store.value) == DType::Bit);
    if may_reorder
        && !stores_bits
        && let Some(axis) = program.transposed_axis(SQUARE / 2)
    {
        return in_squares(program.into_owned(), axis);
    }
    let pack = if size <= SMALL_SIZE { 1 } else { pack_len(&program) };
    let pack_bytes = pack * walked(&program).map(|(_, dtype)| dtype.size().max(4 / pack)).sum::<usize>();
    // Each shift's positions take registers too.
    let thread_bytes = if program.shifts.is_empty() { MAX_THREAD_BYTES } else { MAX_THREAD_BYTES / 2 };
    let most_packs = (thread_bytes / pack_bytes.max(1)).clamp(1, 4);
    let only_draws = !program.streams.is_empty() && program.cost() / size <= DRAW_COST;
    let packs = match if only_draws { 16 } else { 8 } / pack {
        _ if size <= SMALL_SIZE || is_heavy(&program) => 1,
        wanted => wanted.clamp(1, 1 << most_packs.ilog2()),
    };
    let design = Design::new(&program, Shape::of(Skeleton::Map, pack, packs), size);
    let along = stretches(&program);
    let inner = size.div_ceil(BLOCK_THREADS * pack * packs).div_ceil(along);
    (program, Plan::new(design, Launch { along, inner, ..Launch::default() }, along * inner))
}

/// The extent of a short first axis along which more is broadcast than the cache would hold, or 1.
fn stretches(program: &Program) -> usize {
    let repeated = walked(program).map(|(access, dtype)| (&program.accesses[access as usize].strides, dtype));
    let bytes = repeated.filter(|(strides, _)| strides.first() == Some(&0)).map(|(strides, dtype)| {
        let moving = program.shape.iter().zip(strides).filter(|&(_, &stride)| stride != 0);
        moving.map(|(extent, _)| extent).product::<usize>() * dtype.size()
    });
    if bytes.sum::<usize>() > CACHED_BYTES && program.shape[0] <= MAX_STRETCHES { program.shape[0] } else { 1 }
}

fn in_squares(mut program: Program, axis: usize) -> (Cow<'static, Program>, Plan) {
    let last = program.shape.len() - 1;
    let order: Vec<usize> = (0..last).filter(|&other| other != axis).chain([axis, last]).collect();
    program.permute(&order);
    let [down, across] = [last - 1, last].map(|axis| program.shape[axis].div_ceil(SQUARE));
    let blocks = program.shape[..last - 1].iter().product::<usize>() * down * across;
    let design = Design::new(&program, Shape::of(Skeleton::MapSquares, 1, 4), program.size());
    (Cow::Owned(program), Plan::new(design, Launch { along: down, inner: across, ..Launch::default() }, blocks))
}
