//! The functions of the `Cumo` module.

use std::sync::atomic::Ordering;

use cumo_array::{Device, Input, pressure};
use cumo_cuda::routines::ALLOWS_TF32;
use cumo_ir::{DType, Op, bail, stats};
use magnus::Value;
use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;

use super::operators;
use crate::boundary::{Call, Outcome, boolean, compute, nil, protect, ruby, switch, when_alone};
use crate::convert::arguments::{current_device, device_code, device_name};
use crate::convert::numbers::{from_integer, from_size};
use crate::convert::operands::{self, COMPATIBLE_MODE, Operand, is_compatible_mode};
use crate::object::{Kind, Object};

pub fn define(cumo: Value) {
    COMPATIBLE_MODE.store(switch("CUMO_COMPATIBLE_MODE", true), Ordering::Relaxed);
    cumo_array::set_fusion(switch("CUMO_FUSION", true));
    ALLOWS_TF32.store(switch("CUMO_ALLOW_TF32", false), Ordering::Relaxed);
    if !switch("CUMO_MEMORY_POOL", true) {
        cumo_cpu::stop_pooling();
    }
    if switch("CUMO_HUGE_PAGES", true) {
        cumo_cpu::allow_huge_pages();
    }
    singleton_methods!(cumo, {
        "compatible_mode_enabled?" => |call| call.exactly::<0>().map(|_| boolean(is_compatible_mode())),
        "enable_compatible_mode" => |call| set_compatible_mode(call, true),
        "disable_compatible_mode" => |call| set_compatible_mode(call, false),
        "allow_tf32?" => |call| call.exactly::<0>().map(|_| boolean(ALLOWS_TF32.load(Ordering::Relaxed))),
        "fusion?" => |call| call.exactly::<0>().map(|_| boolean(cumo_array::fusion_is_on())),
        "fusion=" => |call| call.exactly().map(|[on]| boolean(cumo_array::set_fusion(on.to_bool()))),
        "device" => |call| call.exactly::<0>().and_then(|_| current_device()).map(from_device),
        "device_code" => |call| named_device(call.exactly::<1>()?[0]).map(|device| from_integer(device_code(device).into())),
        "synchronize" => synchronize,
        "stats" => counters,
        "findings" => findings,
        "when_alone" => |_| when_alone(|| Ok(ruby().yield_value(nil())?)),
        "rename" => rename,
        "where" => choose,
    });
}

pub fn named_device(name: Value) -> Outcome<Device> {
    Ok(Device::named(&device_name(name)?)?)
}

pub fn from_device(device: Device) -> Value {
    let name = ruby().str_new(&device.to_string());
    name.freeze();
    name.as_value()
}

fn set_compatible_mode(call: Call<'_>, on: bool) -> Outcome<Value> {
    call.exactly::<0>().map(|_| boolean(COMPATIBLE_MODE.swap(on, Ordering::Relaxed)))
}

/// Anything that is not an array is done already, so results of either mode may be passed.
fn synchronize(call: Call<'_>) -> Outcome<Value> {
    let mut devices = smallvec::SmallVec::<[_; 4]>::from_elem(current_device()?, 1);
    let mut settle = |given: Value| {
        let Some(object) = Object::of(given).filter(|object| object.kind != Kind::Ruby) else { return Ok(()) };
        let array = object.array()?;
        compute(|| array.settle()).map(|()| devices.push(array.device()))
    };
    for &given in call.arguments {
        if magnus::RArray::from_value(given).is_some() {
            let list = given.funcall::<_, _, magnus::RArray>("flatten", ())?;
            (0..list.len()).try_for_each(|index| settle(crate::convert::arguments::entry(list, index)))?;
        }
        settle(given)?;
    }
    devices.dedup();
    devices.into_iter().try_for_each(|device| compute(|| device.synchronize()))?;
    Ok(nil())
}

fn counters(call: Call<'_>) -> Outcome<Value> {
    call.exactly::<0>()?;
    let hash = ruby().hash_new();
    for (name, counter) in stats::ALL {
        hash.aset(ruby().to_symbol(name), counter.get())?;
    }
    hash.aset(ruby().to_symbol("live_bytes"), from_size(pressure::live_bytes()))?;
    Ok(hash.as_value())
}

fn findings(call: Call<'_>) -> Outcome<Value> {
    call.exactly::<0>()?;
    let cpu = format!(
        "CPU: {} threads, {} instructions",
        cumo_cpu::thread_count(),
        cumo_cpu::InstructionSet::in_use().name()
    );
    Ok(ruby().ary_from_iter([cpu].into_iter().chain(cumo_cuda::describe())).as_value())
}

/// Names a class or module as a constant of another. Marshal reads this name, and not the method `name`.
fn rename(call: Call<'_>) -> Outcome<Value> {
    let [named, outer, name] = call.exactly()?;
    let is_module = |given: Value| given.is_kind_of(ruby().class_module());
    if !(is_module(named) && is_module(outer) && name.is_kind_of(ruby().class_string())) {
        bail!(Argument, "expected two modules and a String");
    }
    protect(|| {
        // SAFETY: they are live, and of the types that it takes.
        unsafe { rb_sys::rb_set_class_path_string(named.as_raw(), outer.as_raw(), name.as_raw()) };
        named
    })
}

fn choose(call: Call<'_>) -> Outcome<Value> {
    let [condition, if_set, if_clear] = call.exactly()?;
    let model = call.arguments.iter().find_map(|&given| Object::of(given)).map(|object| object.array()).transpose()?;
    let condition =
        operands::cast(condition, DType::Bit, model.map_or_else(current_device, |model| Ok(model.device()))?)?;
    let branch = |given: Value, other: Value| {
        let model = Object::of(other).filter(|other| other.kind != Kind::Ruby).map(|other| other.array());
        Operand::of(given, Op::Select, model.transpose()?.as_ref())
    };
    let (if_set, if_clear) = (branch(if_set, if_clear)?, branch(if_clear, if_set)?);
    operators::run(Op::Select, &[Input::Array(&condition), if_set.input(), if_clear.input()], &[], false)
}
