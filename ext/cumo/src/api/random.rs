//! The private methods of arrays that `Cumo::Random` and `Cumo::Distributed` draw with.

use cumo_array::{Input, Reservation};
use cumo_ir::{Algorithm, DType, Op, Stream};
use magnus::value::ReprValue;
use magnus::{Integer, Object as _, RObject, TryConvert, Value};

use super::layout::receiver;
use super::sequences::GENERATOR;
use crate::boundary::{Call, Outcome, compute, ruby};
use crate::convert::arguments::symbol_name;
use crate::convert::numbers;
use crate::convert::operands::deliver;
use crate::object::Object;

pub fn define(narray: Value) {
    private_methods!(narray, {
        "reserve_words" => reserve_words,
        "reserve_shared_words" => reserve_shared_words,
        "draw" => draw,
        "poisson_from" => poisson_from,
    });
}

/// Moves a generator past the words for the receiver, at `width` to an element, and gives the first of them.
///
/// No Ruby code runs meanwhile, so no other thread does. A Mutex would keep generators out of Marshal, Ractors and
/// signal handlers.
fn reserve_words(call: Call<'_>) -> Outcome<Value> {
    let (array, [generator, width]) = (Object::expect(call.receiver)?.numbers()?, call.exactly()?);
    let (generator, width) = (RObject::try_convert(generator)?, usize::try_convert(width)?.max(1) as u128);
    let first = generator.ivar_get::<_, Integer>("@used")?.to_u128()?.next_multiple_of(width);
    generator.ivar_set("@used", ruby().integer_from_u128(first + width * array.size() as u128))?;
    Ok(ruby().integer_from_u128(first).as_value())
}

/// Moves the generator of `srand` past the words for the receiver, and gives their key, counter and first word.
fn reserve_shared_words(call: Call<'_>) -> Outcome<Value> {
    let (Stream { key, counter }, word) = GENERATOR.reserve(&receiver(call)?.numbers()?).start();
    let key = key.iter().rev().fold(0, |wide, &part| wide << 32 | u128::from(part));
    Ok(ruby().ary_from_iter([key, counter, word as u128].map(|wide| ruby().integer_from_u128(wide))).as_value())
}

/// Fills the receiver with `:uniform` or `:normal` draws, or with `:words`, from a given word of a stream on. With
/// `part: [axis, first, extent]`, they are those that it would get as that part of a larger array.
fn draw(call: Call<'_>) -> Outcome<Value> {
    let (call, [part]) = call.keywords(["part"])?;
    let (array, [kind, algorithm, key, counter, word, first, second]) =
        (Object::expect(call.receiver)?.writable()?, call.exactly()?);
    let wide = |given: Value| Outcome::Ok(Integer::try_convert(given)?.to_u128()?);
    let algorithm = if symbol_name(algorithm)? == "threefry" { Algorithm::Threefry4x32 } else { Algorithm::Philox4x32 };
    let key = wide(key)?;
    let stream = Stream { key: [0, 32, 64, 96].map(|shift| (key >> shift) as u32), counter: wide(counter)? };
    let (words, kind, first) =
        (Reservation::at(algorithm, stream, wide(word)?), symbol_name(kind)?, numbers::number(first)?);
    let part = part.map(<(usize, usize, usize)>::try_convert).transpose()?;
    let words = part.map_or(words, |(axis, first, extent)| words.for_part(axis, first, extent));
    let (second, deviation) = (numbers::number(second)?, if kind == "normal" { numbers::float(second)? } else { 0.0 });
    let recipe = || match kind.as_str() {
        "uniform" => words.uniform(&array, first, second),
        "normal" => words.normal(&array, first, deviation),
        _ => words.raw(&array),
    };
    compute(|| recipe()?.write_to(&array)).map(|()| call.receiver)
}

/// A Poisson draw for each of the receiver's means, from one UInt64 each.
fn poisson_from(call: Call<'_>) -> Outcome<Value> {
    let (means, [words]) = (Object::expect(call.receiver)?.numbers()?, call.exactly()?);
    let words = Object::expect(words)?.numbers()?;
    let inputs = [Input::Array(&means), Input::Array(&words)];
    deliver(&[], &|| cumo_array::math(Op::Poisson, DType::DFloat, &inputs, &|| Ok(means.device())))
}
