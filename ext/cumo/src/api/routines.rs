//! The private methods of arrays behind the scatters, `lfilter`, batches of matrices, and the algebra of sparse ones.

use cumo_array::Array;
use cumo_ir::bail;
use cumo_ir::routines::Merge;
use cumo_ir::solvers::BatchWork;
use magnus::value::ReprValue;
use magnus::{TryConvert, Value};

use crate::boundary::{Call, Outcome, compute, compute_abandonable, nil, ruby};
use crate::convert::arguments::symbol_name;
use crate::convert::numbers::integer;
use crate::object::Object;

/// With fewer entries, even factors that fill in completely take little time.
const LONG_SOLUTION_ENTRIES: usize = 2000;

pub fn define(narray: Value) {
    private_methods!(narray, {
        "scattered" => scattered,
        "filtered" => filtered,
        "solve_batch" => solve_batch,
        "sparse_combination" => sparse_combination,
        "sparse_diagonal" => sparse_diagonal,
        "sparse_solution" => sparse_solution,
    });
}

fn array(given: Value) -> Outcome<Array> {
    Object::expect(given)?.numbers()
}

fn arrays([first, second, third]: [Value; 3]) -> Outcome<[Array; 3]> {
    Ok([array(first)?, array(second)?, array(third)?])
}

fn scattered(call: Call<'_>) -> Outcome<Value> {
    let [merge, positions, values, axis] = call.exactly()?;
    let merge = match symbol_name(merge)?.as_str() {
        "sum" => Merge::Sum,
        "max" => Merge::Max,
        "min" => Merge::Min,
        "replace" => Merge::Replace,
        other => bail!(Argument, "{other} is no way to merge"),
    };
    let ([base, positions, values], axis) = (arrays([call.receiver, positions, values])?, integer(axis)?);
    compute(|| base.scattered(merge, &positions, &values, axis)).map(Object::numeric)
}

fn filtered(call: Call<'_>) -> Outcome<Value> {
    let [coefficients, states, piece, gives_states] = call.exactly()?;
    let [input, coefficients, states] = arrays([call.receiver, coefficients, states])?;
    let (piece, gives_states) = (usize::try_convert(piece)?, gives_states.to_bool());
    compute(|| input.filtered(&coefficients, &states, piece, gives_states)).map(Object::numeric)
}

fn solve_batch(call: Call<'_>) -> Outcome<Value> {
    let [work, columns, sides] = call.exactly()?;
    let work = match symbol_name(work)?.as_str() {
        "solve" => BatchWork::Solve,
        "det" => BatchWork::Determinant,
        "slogdet" => BatchWork::LogDeterminant,
        "cholesky" => BatchWork::Cholesky,
        "qr" => BatchWork::Qr,
        "eigh" => BatchWork::Eigh,
        "svd" => BatchWork::Svd,
        other => bail!(Argument, "{other} is not done in batches"),
    };
    let (matrices, columns) = (array(call.receiver)?, usize::try_convert(columns)?);
    let sides = (!sides.is_nil()).then(|| array(sides)).transpose()?;
    compute(|| matrices.solve_batch(work, columns, sides.as_ref())).map(Object::numeric)
}

/// The receiver is the left matrix's starts.
fn sparse_combination(call: Call<'_>) -> Outcome<Value> {
    let [columns, values, right_starts, right_columns, right_values, width] = call.exactly()?;
    let (left, right) =
        (arrays([call.receiver, columns, values])?, arrays([right_starts, right_columns, right_values])?);
    let width = Option::<u32>::try_convert(width)?.map(|width| width as usize);
    let parts = compute(|| Array::sparse_combination(&left, &right, width))?;
    Ok(parts.map_or_else(nil, |parts| ruby().ary_from_iter(parts.map(Object::numeric)).as_value()))
}

/// The receiver is the starts.
fn sparse_diagonal(call: Call<'_>) -> Outcome<Value> {
    let [columns, values, row, column, count] = call.exactly()?;
    let (matrix, count) = (arrays([call.receiver, columns, values])?, usize::try_convert(count)?);
    let start = [usize::try_convert(row)?, usize::try_convert(column)?];
    compute(|| Array::sparse_diagonal(&matrix, start, count)).map(Object::numeric)
}

fn sparse_solution(call: Call<'_>) -> Outcome<Value> {
    let (sides, matrix) = (array(call.receiver)?, arrays(call.exactly()?)?);
    let solution =
        compute_abandonable(matrix[2].size() >= LONG_SOLUTION_ENTRIES, move || sides.sparse_solution(&matrix))?;
    Ok(solution.map_or_else(nil, Object::numeric))
}
