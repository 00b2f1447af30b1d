//! Shapes, axes, ranges and devices.

use std::sync::LazyLock;

use cumo_array::{Array, Axes, Device, Range, ReduceOptions};
use cumo_ir::{Shape, bail, error, extent};
use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Integer, RArray, RString, Symbol, TryConvert, Value};
use smallvec::SmallVec;

use super::class_name;
use super::numbers::{self, fixnum};
use crate::boundary::{Call, Outcome, inspect, nil, protect, ruby, value};
use crate::object::Object;

static SEQUENCE: LazyLock<rb_sys::VALUE> = LazyLock::new(|| {
    // SAFETY: every supported Ruby has the class, and never moves its own.
    unsafe { rb_sys::rb_path2class(c"Enumerator::ArithmeticSequence".as_ptr()) }
});

/// Looks up what would otherwise call Ruby under a lock, where a collection in another Ractor could wait for ever.
pub fn start() {
    LazyLock::force(&SEQUENCE);
    LazyLock::force(&DEVICE_KEY);
}

/// The arguments, or the elements of the one Array among them: as many as there can be axes, and one more.
pub fn spread(arguments: &[Value]) -> SmallVec<[Value; extent::MAX_AXES + 1]> {
    let limit = extent::MAX_AXES + 1;
    match arguments.first().filter(|_| arguments.len() == 1).and_then(|&only| RArray::from_value(only)) {
        Some(list) => (0..list.len().min(limit)).map(|index| entry(list, index)).collect(),
        None => arguments.iter().copied().take(limit).collect(),
    }
}

/// Nil beyond the end.
#[inline]
pub fn entry(list: RArray, index: usize) -> Value {
    if index < list.len() {
        // SAFETY: the index is checked against the length that the Array has now.
        value(unsafe { rb_sys::macros::RARRAY_AREF(list.as_raw(), index as isize) })
    } else {
        nil()
    }
}

pub fn shape(arguments: &[Value]) -> Outcome<Shape> {
    let extents = spread(arguments);
    if extents.len() > extent::MAX_AXES {
        bail!(Argument, "too many axes; the limit is {}", extent::MAX_AXES);
    }
    let extent = |&given: &Value| {
        let extent = numbers::integer(given)?;
        Ok(usize::try_from(extent).map_err(|_| error!(Argument, "an extent can't be negative, as {extent} is"))?)
    };
    extents.iter().map(extent).collect()
}

/// Whether it is a Range or an arithmetic sequence.
#[inline]
pub fn is_range(given: Value) -> bool {
    // SAFETY: it is live.
    given.is_kind_of(ruby().class_range()) || unsafe { rb_sys::rb_obj_class(given.as_raw()) } == *SEQUENCE
}

/// The ends, the step and whether the last is excluded, of a Range or an arithmetic sequence.
pub fn range_parts(given: Value) -> Outcome<Option<([Value; 3], bool)>> {
    if !is_range(given) {
        return Ok(None);
    }
    // SAFETY: zeros are `false`, and the function fills the struct for either class.
    let mut parts: rb_sys::rb_arithmetic_sequence_components_t = unsafe { std::mem::zeroed() };
    protect(|| {
        // SAFETY: as above.
        unsafe { rb_sys::rb_arithmetic_sequence_extract(given.as_raw(), &mut parts) };
        nil()
    })?;
    Ok(Some(([parts.begin, parts.end, parts.step].map(value), parts.exclude_end != 0)))
}

/// A Range of small Integers, which takes no call that could raise.
#[inline(always)]
pub fn plain_range(given: Value) -> Option<Range> {
    let (mut ends, mut excludes_last) = ([0; 2], 0);
    // SAFETY: the value is live, and the function only reads the fields of a Range itself.
    unsafe {
        if rb_sys::rb_obj_class(given.as_raw()) != rb_sys::rb_cRange {
            return None;
        }
        rb_sys::rb_range_values(given.as_raw(), &raw mut ends[0], &raw mut ends[1], &raw mut excludes_last);
    }
    let end = |end: Value| if end.is_nil() { Some(None) } else { fixnum(end).map(Some) };
    Some(Range { first: end(value(ends[0]))?, last: end(value(ends[1]))?, excludes_last: excludes_last != 0, step: 1 })
}

pub fn range(given: Value) -> Outcome<Option<Range>> {
    let Some(([first, last, step], excludes_last)) = range_parts(given)? else { return Ok(None) };
    if Integer::from_value(step).is_none() {
        bail!(Argument, "the step must be an Integer, not {}", inspect(step)?);
    }
    let end = |end: Value| if end.is_nil() { Ok(None) } else { numbers::integer(end).map(Some) };
    Ok(Some(Range { first: end(first)?, last: end(last)?, excludes_last, step: numbers::integer(step)? }))
}

/// Integers, Ranges, which may have a step, and Arrays of them.
fn axes(given: &[Value], ndim: usize) -> Outcome<Axes> {
    let mut axes = Axes::default();
    for item in given.iter().flat_map(|item| spread(std::slice::from_ref(item))).filter(|item| !item.is_nil()) {
        if let Some(axis) = fixnum(item) {
            axes = axes.with(axis, ndim)?;
        } else if let Some(Range { first, last, excludes_last, step: step @ 1.. }) = range(item)? {
            let from_start = |end: i64| if end < 0 { end + ndim as i64 } else { end };
            let (first, last) = (
                from_start(first.unwrap_or(0)),
                last.map_or(ndim as i64 - 1, |last| from_start(last) - i64::from(excludes_last)),
            );
            axes = (first..=last)
                .step_by(step as usize)
                .try_fold(axes, |axes, axis| axes.with(if axis < 0 { axis - ndim as i64 } else { axis }, ndim))?;
        } else {
            bail!(Dimension, "{} is not an axis", inspect(item)?);
        }
    }
    Ok(axes)
}

/// Axes, given by position or as `axis:`, with `keepdims:` and `nan:`. Without any, they are the receiver's marked
/// ones, or else all.
pub fn reduce_options(call: Call<'_>, ndim: usize) -> Outcome<ReduceOptions> {
    let (call, [axis, keepdims, nan]) = call.keywords(["axis", "keepdims", "nan"])?;
    if axis.is_some() && !call.arguments.is_empty() {
        bail!(Argument, "the axes are given twice, by position and as axis:");
    }
    let is_set = |option: Option<Value>| option.is_some_and(Value::to_bool);
    let marked = Object::of(call.receiver).filter(|object| matches!(object.peek(Array::ndim), Ok(own) if own == ndim));
    let choices = [
        axes(if axis.is_some() { axis.as_slice() } else { call.arguments }, ndim)?,
        marked.map_or(Axes::default(), |object| object.marked_axes.get()),
    ];
    let axes = choices.into_iter().find(|axes| !axes.is_empty()).unwrap_or(Axes::all(ndim));
    Ok(ReduceOptions { axes, keepdims: is_set(keepdims), nan: is_set(nan) })
}

pub fn device_name(given: Value) -> Outcome<String> {
    match (RString::from_value(given), Symbol::from_value(given)) {
        (Some(text), _) => Ok(text.to_string()?),
        (_, Some(symbol)) => Ok(symbol.name()?.into_owned()),
        _ => bail!(Type, "a device is named by a String or a Symbol, not by {}", class_name(given)),
    }
}

/// How `Cumo.with_device` keeps a device in a fiber-local variable.
pub fn device_code(device: Device) -> i64 {
    if let Device::Cuda(ordinal) = device { ordinal.into() } else { -1 }
}

// SAFETY: the name ends in NUL.
static DEVICE_KEY: LazyLock<rb_sys::ID> = LazyLock::new(|| unsafe { rb_sys::rb_intern(c"cumo_device".as_ptr()) });

/// For the rest of this fiber, or of the `with_device` block that it is in.
pub fn set_current_device(device: Device) -> Outcome<()> {
    let code = numbers::from_integer(device_code(device).into());
    // SAFETY: we are in a Ruby thread.
    protect(|| value(unsafe { rb_sys::rb_thread_local_aset(rb_sys::rb_thread_current(), *DEVICE_KEY, code.as_raw()) }))
        .map(drop)
}

/// Where new arrays go.
#[inline]
pub fn current_device() -> Outcome<Device> {
    // SAFETY: we are in a Ruby thread.
    match fixnum(value(unsafe { rb_sys::rb_thread_local_aref(rb_sys::rb_thread_current(), *DEVICE_KEY) })) {
        Some(code) => Ok(u16::try_from(code).map_or(Device::Cpu, Device::Cuda)),
        None => Ok(Device::from_environment()?),
    }
}

pub fn symbol_name(given: Value) -> Outcome<String> {
    Ok(Symbol::try_convert(given)?.name()?.into_owned())
}
