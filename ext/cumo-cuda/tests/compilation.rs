//! Compiles the generated CUDA for every op, dtype and skeleton. It needs NVRTC but no GPU, and without NVRTC it
//! is skipped, unless `CUMO_REQUIRE_NVRTC` is set.

use std::collections::BTreeSet;

use cumo_cuda::runtime::compiler::Compiler;
use cumo_ir::routines::{Bincount, Positions, Routine, Search, Sort, SparseProduct};
use cumo_ir::*;

const HOPPER: u32 = 90;

fn compile_all(sources: impl IntoIterator<Item = String>) {
    let compiler = match Compiler::for_capability(HOPPER) {
        Ok(compiler) => compiler,
        Err(why) if std::env::var_os("CUMO_REQUIRE_NVRTC").is_some() => panic!("{why}"),
        Err(why) => return eprintln!("skipped: {why}"),
    };
    let sources: BTreeSet<String> = sources.into_iter().collect();
    assert!(!sources.is_empty());
    for source in sources {
        if let Err(log) = compiler.compile("test", &source) {
            let tile = source.find("struct Tile").map_or("", |start| &source[start..]);
            panic!("{log}\n{}", tile.lines().take(40).collect::<Vec<_>>().join("\n"));
        }
    }
}

fn access(program: &mut Program, strides: Strides) -> AccessId {
    let address = 16 * (1 + program.accesses.len()) as Address;
    program.add_access(Access { address, len: 4 * program.size(), offset: 0, strides })
}

fn load(program: &mut Program, dtype: DType) -> StepId {
    let access = access(program, Layout::dense_strides(&program.shape));
    program.push(dtype, StepKind::Load(access))
}

fn store(program: &mut Program, value: StepId) {
    let access = access(program, Layout::dense_strides(&program.shape));
    program.stores.push(Store { value, access, displacement: None });
}

fn source(mut program: Program) -> String {
    program.collapse();
    assert!(program.is_well_formed(), "{program:?}");
    cumo_cuda::source_of(&program)
}

/// A program over `[outer, along, inner]`, with a step of the dtype.
fn folding(shape: [usize; 3], dtype: DType, reduction: Reduction, skip_nan: bool) -> (Program, Fold) {
    let mut program = Program::over(&shape);
    program.along = 1..2;
    let value = load(&mut program, dtype);
    (program, Fold { reduction, skip_nan, value })
}

fn reduction(shape: [usize; 3], dtype: DType, reduction: Reduction, skip_nan: bool) -> Option<String> {
    let (mut program, fold) = folding(shape, dtype, reduction, skip_nan);
    program.ending =
        Ending::Reduce([Reduced { fold, dtype: reduction.result(dtype)?, address: 16 }].into_iter().collect());
    Some(source(program))
}

#[test]
fn every_op_on_every_dtype() {
    const OPS_PER_KERNEL: usize = 10;
    compile_all(DType::ALL.into_iter().flat_map(|dtype| {
        let ops: Vec<_> = Op::ALL
            .into_iter()
            .filter_map(|op| Some((op, op.signature(dtype).filter(|found| !found.is_widened)?)))
            .collect();
        let kernel = |ops: &[(Op, Signature)]| {
            let mut program = Program::over(&[10]);
            for (op, signature) in ops {
                let inputs: Vec<_> = signature.args.iter().map(|&dtype| load(&mut program, dtype)).collect();
                let result = program.push_op(*op, dtype, &inputs);
                store(&mut program, result);
            }
            source(program)
        };
        ops.chunks(OPS_PER_KERNEL).map(kernel).collect::<Vec<_>>()
    }));
}

#[test]
fn every_cast_in_packs() {
    compile_all(DType::ALL.map(|from| {
        let mut program = Program::over(&[1 << 20]);
        let value = load(&mut program, from);
        for to in DType::ALL.into_iter().filter(|&to| from.has_kernel_to(to)) {
            let cast = program.push(to, StepKind::Cast(value));
            store(&mut program, cast);
        }
        source(program)
    }));
}

#[test]
fn strided_transposed_displaced_and_huge_maps() {
    let cases = DType::ALL
        .into_iter()
        .flat_map(|dtype| [(dtype, 512, [1, 512]), (dtype, 512, [0, 1]), (dtype, 1 << 17, [1 << 18, 2])]);
    compile_all(cases.flat_map(|(dtype, side, strides)| {
        [false, true].map(|is_displaced| {
            let mut program = Program::over(&[side, side]);
            let (walk, displacement) =
                (access(&mut program, strides[..].into()), is_displaced.then(|| load(&mut program, DType::Int64)));
            let value = program.push(
                dtype,
                displacement
                    .map_or(StepKind::Load(walk), |displacement| StepKind::Gather { access: walk, displacement }),
            );
            store(&mut program, value);
            program.stores[0].displacement = displacement;
            source(program)
        })
    }));
}

#[test]
fn shifted_maps_and_reductions() {
    let dtypes = [DType::Bit, DType::UInt8, DType::SFloat, DType::DComplex];
    let cases = dtypes.into_iter().flat_map(|dtype| [8, 510, 512].map(|side| (dtype, side)));
    compile_all(cases.flat_map(|(dtype, side)| {
        [None, Some(0..2), Some(0..1), Some(1..2)].map(|along| {
            let mut program = Program::over(&[side, side]);
            let values = [(); 3].map(|()| load(&mut program, dtype));
            let (rolled, cut) = (Span { by: 3, len: side }, Span { by: side - 1, len: side - 2 });
            program.shifts.push(Shift { spans: [rolled, Span::whole(side)][..].into(), accesses: 1 });
            program.shifts.push(Shift { spans: [cut, cut][..].into(), accesses: 2 });
            let is_inside = program.push(DType::Bit, StepKind::Inside(1));
            let value = program.push_op(Op::Select, dtype, &[is_inside, values[1], values[0]]);
            store(&mut program, value);
            if let Some(along) = along {
                let fold = Fold { reduction: Reduction::Sum, skip_nan: false, value };
                let reduced = Reduced { fold, dtype: Reduction::Sum.result(dtype).unwrap(), address: 16 };
                (program.along, program.ending) = (along, Ending::Reduce([reduced; 3].into_iter().collect()));
            }
            source(program)
        })
    }));
}

#[test]
fn coordinates_and_random_words() {
    let kinds = [Algorithm::Philox4x32, Algorithm::Threefry4x32]
        .into_iter()
        .flat_map(|algorithm| [(algorithm, DType::UInt32), (algorithm, DType::UInt64)]);
    compile_all(kinds.flat_map(|(algorithm, dtype)| {
        [10, 1 << 20].map(|len| {
            let mut program = Program::over(&[len]);
            program.streams.push(Stream { key: [0; 4], counter: 0 });
            let position = access(&mut program, [1][..].into());
            for (dtype, kind) in [
                (dtype, StepKind::Random { algorithm, stream: 0, position }),
                (DType::Int64, StepKind::Coordinate(position)),
            ] {
                let value = program.push(dtype, kind);
                store(&mut program, value);
            }
            source(program)
        })
    }));
}

#[test]
fn every_reduction_on_every_dtype() {
    let cases = Reduction::ALL.into_iter().flat_map(|each| DType::ALL.map(|dtype| (each, dtype)));
    compile_all(cases.flat_map(|(each, dtype)| {
        [reduction([1, 1 << 20, 1], dtype, each, false), reduction([1, 1 << 20, 3], dtype, each, dtype.is_inexact())]
            .into_iter()
            .flatten()
    }));
}

#[test]
fn every_shape_of_reduction_and_fold_step() {
    let shapes = [
        [1, 5, 1],
        [12, 100, 1],
        [1, 768, 1],
        [1 << 20, 3, 1],
        [999, 1001, 1],
        [64, 16384, 1],
        [256, 25_901, 1],
        [256, 50_256, 1],
        [256, 50_257, 1],
        [1 << 16, 1 << 17, 1],
        [1, 1 << 33, 1],
        [3, 2, 5],
        [1, 2, 1 << 20],
        [1, 1 << 20, 1 << 13],
        [1, 768, 768],
        [1, 1 << 21, 64],
    ];
    compile_all(
        shapes.into_iter().flat_map(|shape| [Reduction::Var, Reduction::Max].map(|each| (shape, each))).flat_map(
            |(shape, each)| {
                let as_step =
                    Extents { outer: shape[0], along: shape[1], inner: shape[2] }.allow_fold_steps().then(|| {
                        let (mut program, fold) = folding(shape, DType::SFloat, each, false);
                        let folded = program.push(DType::SFloat, StepKind::Fold(fold));
                        let difference = program.push_op(Op::Sub, DType::SFloat, &[fold.value, folded]);
                        let row = access(&mut program, [0, 1, 0][..].into());
                        let weight = program.push(DType::SFloat, StepKind::Load(row));
                        let weighted = program.push_op(Op::Mul, DType::SFloat, &[difference, weight]);
                        store(&mut program, weighted);
                        source(program)
                    });
                [reduction(shape, DType::SFloat, each, false), as_step].into_iter().flatten()
            },
        ),
    );
}

#[test]
fn epilogues() {
    let shapes = [[1, 768, 2304], [1, 3072, 768], [3, 2, 5], [999, 1001, 1], [2, 1 << 20, 1]];
    let folds = [(Reduction::Dot, DType::SFloat), (Reduction::Var, DType::SFloat), (Reduction::Argmax, DType::Int32)];
    compile_all(shapes.into_iter().flat_map(|shape| {
        folds.map(|(each, dtype)| {
            let (mut program, fold) = folding(shape, DType::SFloat, each, false);
            program.ending = Ending::Reduce([Reduced { fold, dtype, address: 16 }].into_iter().collect());
            let result = program.push(dtype, StepKind::Fold(fold));
            let [own, target] = [(); 2].map(|()| access(&mut program, [shape[2] as isize, 0, 1][..].into()));
            let bias = program.push(dtype, StepKind::Load(own));
            let value = program.push_op(Op::Add, dtype, &[result, bias]);
            program.stores.push(Store { value, access: target, displacement: None });
            source(program)
        })
    }));
}

#[test]
fn every_scan_on_every_dtype() {
    let kinds = [
        ([1, 1 << 20, 1], Reduction::Sum),
        ([7, 9, 1], Reduction::Prod),
        ([1, 1 << 20, 3], Reduction::Sum),
        ([1, 1 << 20, 1], Reduction::Prod),
    ];
    compile_all(DType::ALL.into_iter().filter(|&dtype| dtype != DType::Bit && !dtype.is_half()).flat_map(|dtype| {
        kinds.map(|(shape, each)| {
            let (mut program, fold) = folding(shape, dtype, each, dtype.is_inexact() && shape[2] > 1);
            program.ending = Ending::Scan(Scan { fold, address: 16 });
            source(program)
        })
    }));
}

#[test]
fn every_routine() {
    let mut routines = Vec::new();
    for position in [DType::Int32, DType::Int64] {
        routines.push(Routine::Positions(Positions {
            bits: 0,
            len: 1,
            wanted: true,
            count: 1,
            dtype: position,
            output: 0,
        }));
        for dtype in [DType::Int32, DType::Int64, DType::UInt64, DType::SFloat, DType::DFloat] {
            routines.push(Routine::Search(routines::Search {
                dtype,
                sorted: 0,
                len: 1,
                values: 0,
                count: 1,
                after_equals: true,
                positions: position,
                output: 0,
            }));
        }
        for dtype in [DType::Int8, DType::UInt16, DType::SFloat, DType::DFloat] {
            routines.push(Routine::Sort(Sort {
                dtype,
                rows: 1,
                len: 1,
                input: 0,
                output: 0,
                positions: Some(position),
                ordered: [0, 1],
            }));
            let (after_equals, positions) = (false, position);
            routines.push(Routine::Search(Search {
                dtype,
                sorted: 0,
                len: 1,
                values: 0,
                count: 1,
                after_equals,
                positions,
                output: 0,
            }));
        }
    }
    let values = [DType::Int8, DType::UInt16, DType::Int32, DType::UInt64];
    for (dtype, values_dtype) in [DType::UInt32, DType::UInt64, DType::SFloat, DType::DFloat].into_iter().zip(values) {
        let weights = dtype.is_inexact().then_some(0);
        routines.push(Routine::Bincount(Bincount {
            values: 0,
            values_dtype,
            rows: 1,
            len: 1,
            bins: 1,
            weights,
            dtype,
            output: 0,
        }));
    }
    for dtype in DType::ALL.into_iter().filter(|dtype| dtype.is_inexact() && !dtype.is_half()) {
        let [slot_columns, slot_values, starts, columns, values, dense, output] = [0; 7];
        let product = SparseProduct {
            dtype,
            rows: 1,
            width: 1,
            entries: 1,
            slots: 0,
            slot_columns,
            slot_values,
            patterns: None,
            starts,
            columns,
            values,
            dense,
            output,
        };
        routines.push(Routine::SparseProduct(product));
    }
    let solver = solvers::Solver::Lu { pivots: 0, places: 0 };
    routines.push(Routine::Solve(solvers::Solve { solver, dtype: DType::DFloat, m: 1, n: 1, matrix: 0, status: 0 }));
    compile_all(routines.iter().filter_map(cumo_cuda::routines::source_of));
}

#[test]
fn scatters_filters_and_batches_compile() {
    use routines::{Filter, Gemm, Matrices, Merge, Scatter};
    use solvers::{Batch, BatchWork::*};

    let mut routines = Vec::new();
    for dtype in [DType::HFloat, DType::BFloat, DType::SFloat, DType::DFloat] {
        let a = Matrices { address: 0, batch_strides: [1; 2], row_stride: 1, column_stride: 1 };
        let ([m, k, n], [alpha, beta]) = ([1; 3], [cumo_ir::Scalar::zero(dtype); 2]);
        let job = Routine::Gemm(Gemm { batch: [2; 2], m, k, n, a, b: a, is_symmetric: false, alpha, beta, output: 0 });
        assert!(cumo_cuda::routines::source_of(&job).is_some());
        routines.push(job);
    }
    let merges = [Merge::Sum, Merge::Sum, Merge::Max, Merge::Min, Merge::Replace];
    let dtypes = [DType::SFloat, DType::Int8, DType::DFloat, DType::UInt64, DType::Int16];
    for (merge, dtype) in merges.into_iter().zip(dtypes) {
        let (bins, positions_dtype, [base, positions, values, output]) =
            (1 << (dtype.bits() / 2 + 1), DType::Int64, [0; 4]);
        let [outer, count, inner] = [1; 3];
        let job = Scatter { dtype, merge, outer, bins, count, inner, base, positions, positions_dtype, values, output };
        routines.push(Routine::Scatter(job));
    }
    for (dtype, side) in [(DType::DFloat, 3), (DType::DComplex, 40)] {
        let ([rows, len, piece], [coefficients, states, input, output]) = ([1; 3], [0; 4]);
        let job =
            Filter { dtype, rows, len, piece, order: side, coefficients, states, gives_states: false, input, output };
        routines.push(Routine::Filter(job));
        for work in [Solve, Determinant, LogDeterminant, Cholesky, Qr, Eigh, Svd] {
            let job =
                Batch { work, dtype, count: 1, m: side, n: side, columns: side, matrices: 0, sides: None, output };
            routines.push(Routine::Batch(job));
        }
    }
    compile_all(routines.iter().filter_map(cumo_cuda::routines::source_of));
}

#[test]
fn sparse_algebra_compiles() {
    use sparse_algebra::{Combination, Rows, SparseAlgebra, Task};

    let rows = Rows { starts: 0, columns: 0, values: 0, height: 1, entries: 1 };
    let job = |(dtype, width)| {
        let task = Task::Count(Combination { right: rows, width, merged_rows: 32, counted: 0 });
        cumo_cuda::routines::source_of(&Routine::SparseAlgebra(SparseAlgebra { dtype, left: rows, task })).unwrap()
    };
    compile_all([(DType::DFloat, None), (DType::DComplex, Some(1))].map(job));
}

#[test]
fn the_mailbox_compiles() {
    compile_all([cumo_cuda::runtime::mailbox::SOURCE.into()]);
}
