//! Describing what is pending.

use std::fmt::Write;

use cumo_ir::{Result, StepKind};

use super::lowering::Lowering;
use super::node::{Use, Value};
use crate::array::{Array, Content};

impl Array {
    /// The state of the array's buffer, and the steps that would compute it. Nothing is run.
    pub fn explain(&self) -> Result<String> {
        let heading = format!("{} {:?} on {}", self.dtype(), self.shape(), self.device());
        let node = match &*self.buffer.content()? {
            Content::Unallocated => return Ok(format!("{heading}: unallocated")),
            Content::Uniform(value) => return Ok(format!("{heading}: every element is {value:?}, and none is stored")),
            Content::Stored(_) => return Ok(format!("{heading}: stored")),
            Content::Exported(_) => return Ok(format!("{heading}: exported")),
            Content::Pending(node) => node.clone(),
        };
        let mut lowering = Lowering::over(node.rows.as_ref().map_or(&node.shape, |rows| &rows.shape), node.device);
        lowering.value(&Value::Node(Use::new(node)));
        let (program, mut text) = (&lowering.program, format!("{heading}: pending"));
        for (position, step) in program.steps.iter().enumerate() {
            let strides = |access: u16| &program.accesses[access as usize].strides;
            let action = match step.kind {
                StepKind::Load(access) => format!("load with strides {:?}", strides(access)),
                StepKind::Gather { .. } => "gather".into(),
                StepKind::Coordinate(access) => format!("position with strides {:?}", strides(access)),
                StepKind::Scalar(scalar) => format!("{:?}", program.scalars[scalar as usize]),
                StepKind::Random { .. } => "random words".into(),
                StepKind::Cast(_) => "cast".into(),
                StepKind::Apply { op, .. } => op.name().into(),
                StepKind::Fold(fold) => format!("{} along rows of", fold.reduction.name()),
            };
            let inputs: String = step.kind.inputs().iter().map(|input| format!(" v{input}")).collect();
            let _ = write!(text, "\n  v{position}: {} = {action}{inputs}", step.dtype);
        }
        Ok(text)
    }
}
