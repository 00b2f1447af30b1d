//! The columns of the op table.

use crate::dtypes::{self, BIT, COMPLEX, DTypeRow, FLOAT, Families, HALF, SIGNED};

/// The type of an argument or result, relative to the dtype that the op runs on.
#[derive(Clone, Copy, Debug)]
pub enum Type {
    Same,
    Real,
    /// The unsigned integer of the same width.
    Word,
    Bit,
    Int32,
}

impl Type {
    pub fn resolve(self, dtype: &'static DTypeRow) -> &'static DTypeRow {
        match self {
            Type::Same => dtype,
            Type::Real => dtype.real(),
            Type::Word => dtype.word(),
            Type::Bit => dtypes::find(BIT, 1),
            Type::Int32 => dtypes::find(SIGNED, 32),
        }
    }
}

/// Where Ruby finds the op.
#[derive(Clone, Copy, Debug)]
pub enum Surface {
    /// Instance methods of these names.
    Method(&'static [&'static str]),
    /// A function of `NMath` and of each `Math` module, named as the op.
    Math,
    /// Reached through a method that does more than apply the op.
    Internal,
}

/// Integer data that the call refuses before the op runs.
#[derive(Clone, Copy, Debug)]
pub enum Guard {
    /// The last argument holds a zero.
    ZeroDivisor,
    /// The argument holds a signed type's minimum, which has no positive twin.
    SignedMinimum,
}

#[derive(Debug)]
pub struct Implementation {
    pub families: Families,
    pub rust: String,
    pub cuda: String,
}

/// What an op passes back to its arguments.
#[derive(Clone, Copy, Debug)]
pub enum Derivatives {
    /// Right only for an op that takes no float or gives none.
    Unstated,
    /// It takes and gives floats, but not as numbers. A gradient through it raises.
    Undefined,
    /// A Rust expression for each argument, or [`ZERO`]. It sees the arguments, the result `r` and the result's
    /// cotangent `g`, and may call any op and the functions of `cumo-array/src/gradients/slopes.rs`.
    Formulas(&'static [&'static str]),
}

/// The formula for an argument that the result does not follow, or follows in steps.
pub const ZERO: &str = "0";

#[derive(Debug)]
pub struct OpRow {
    pub name: &'static str,
    pub doc: &'static str,
    pub args: Vec<Type>,
    pub result: Type,
    pub surface: Surface,
    pub guard: Option<Guard>,
    /// Time for one element, in additions. Back ends weigh threads and unrolling by it.
    pub cost: u32,
    /// Its first argument is an order, and it takes a turn of a recurrence for each.
    pub has_order: bool,
    /// The low bits of an integer result depend on the arguments' low bits alone, so an argument may be wrapped first.
    pub wraps: bool,
    /// It compares its two arguments, which need not be of one type for that.
    pub compares: bool,
    /// A Rust test of the arguments. Floats that pass it go through `math::real::NAME_usual`, which vectorises.
    pub usual: Option<&'static str>,
    /// The same for complex numbers, in `math::complex`.
    pub usual_complex: Option<&'static str>,
    pub derivatives: Derivatives,
    pub implementations: Vec<Implementation>,
}

pub const ARGUMENT_NAMES: [&str; 3] = ["x", "y", "z"];

pub fn op(name: &'static str, arity: usize, doc: &'static str) -> OpRow {
    OpRow {
        name,
        doc,
        args: vec![Type::Same; arity],
        result: Type::Same,
        surface: Surface::Internal,
        guard: None,
        cost: 1,
        has_order: false,
        wraps: false,
        compares: false,
        usual: None,
        usual_complex: None,
        derivatives: Derivatives::Unstated,
        implementations: Vec::new(),
    }
}

impl OpRow {
    pub fn methods(self, names: &'static [&'static str]) -> Self {
        OpRow { surface: Surface::Method(names), ..self }
    }

    pub fn math(self) -> Self {
        OpRow { surface: Surface::Math, ..self }
    }

    pub fn args(self, args: &[Type]) -> Self {
        OpRow { args: args.to_vec(), ..self }
    }

    pub fn result(self, result: Type) -> Self {
        OpRow { result, ..self }
    }

    pub fn guard(self, guard: Guard) -> Self {
        OpRow { guard: Some(guard), ..self }
    }

    pub fn cost(self, cost: u32) -> Self {
        OpRow { cost, ..self }
    }

    pub fn with_order(self) -> Self {
        OpRow { has_order: true, ..self }
    }

    pub fn wraps(self) -> Self {
        OpRow { wraps: true, ..self }
    }

    pub fn usual(self, test: &'static str) -> Self {
        OpRow { usual: Some(test), ..self }
    }

    pub fn usual_complex(self, test: &'static str) -> Self {
        OpRow { usual_complex: Some(test), ..self }
    }

    pub fn derivatives(self, formulas: &'static [&'static str]) -> Self {
        assert_eq!(formulas.len(), self.args.len(), "{} needs a formula for each argument", self.name);
        OpRow { derivatives: Derivatives::Formulas(formulas), ..self }
    }

    /// It is constant between its jumps.
    pub fn stepwise(self) -> Self {
        let count = self.args.len();
        self.derivatives(&[ZERO; 3][..count])
    }

    pub fn without_derivative(self) -> Self {
        OpRow { derivatives: Derivatives::Undefined, ..self }
    }

    /// The op on some families, as a Rust and a CUDA expression.
    pub fn on(mut self, families: Families, rust: &str, cuda: &str) -> Self {
        self.implementations.push(Implementation { families, rust: rust.into(), cuda: cuda.into() });
        self
    }

    /// The op on some families, as an expression that reads the same in both languages.
    pub fn both(self, families: Families, expression: &str) -> Self {
        self.on(families, expression, expression)
    }

    /// The op on some families, as a call to the back ends' functions of its own name:
    /// `math::real::NAME` and `real::NAME`, and likewise `complex`, `integer` and `halves`.
    pub fn library(mut self, families: Families) -> Self {
        let call = format!("{}({})", self.name, ARGUMENT_NAMES[..self.args.len()].join(", "));
        for (group, module) in [(dtypes::INTEGER, "integer"), (FLOAT, "real"), (COMPLEX, "complex"), (HALF, "halves")] {
            if families & group != 0 {
                self = self.on(families & group, &format!("math::{module}::{call}"), &format!("{module}::{call}"));
            }
        }
        self
    }

    /// Whether a dtype takes the op from the type that it computes in. A random word has no wider twin.
    pub fn is_widened(&self, dtype: &DTypeRow) -> bool {
        dtype.is(HALF) && self.implementation(dtype).is_none() && !self.args.iter().any(|arg| matches!(arg, Type::Word))
    }

    pub fn implementation(&self, dtype: &DTypeRow) -> Option<&Implementation> {
        self.implementations.iter().find(|each| dtype.is(each.families))
    }
}
