//! Describing the plan for a pending value.

use std::fmt::Write;
use std::sync::Arc;

use super::fusion_is_on;
use super::updates::Target;
use super::window::Window;
use crate::graph::{Node, Primitive, Value};
use crate::plan::{Form, Id, Plan, Reading};

/// The kernels that would compute it, what each stores and why. Nothing is run.
pub fn explain(node: &Arc<Node>) -> String {
    let window = Window::behind(std::slice::from_ref(node));
    let outline = window.outline(fusion_is_on(), Target::New);
    let (plan, mut text) = (Plan::of(&outline), window.explain_chain().unwrap_or_default());
    let operand = |user: Id, position: usize, input: &Value| {
        let edge = outline.entries[user].edges.iter().find(|edge| usize::from(edge.input) == position);
        match (input, edge) {
            (Value::Scalar(scalar), _) => format!("{scalar:?}"),
            (Value::Random(_), _) => "random words".into(),
            (_, None) => "positions".into(),
            (_, Some(edge)) if edge.index_lists > 0 => format!("gather of v{}", edge.source),
            (_, Some(edge)) if matches!(edge.reading, Reading::Same | Reading::Block) => format!("v{}", edge.source),
            (_, Some(edge)) => format!("view of v{}", edge.source),
        }
    };
    let mut launches = 0;
    for kernel in &plan.kernels {
        launches += usize::from(!kernel.is_epilogue);
        let _ = write!(text, "\nkernel {launches}{}", if kernel.is_epilogue { ", for each result" } else { "" });
        for &id in &kernel.members {
            let (node, expression) = window.work(id);
            let form = match (&expression.primitive, plan.forms[id]) {
                (_, Form::Unrolled) => " as additions",
                (_, Form::FoldStep) => " along rows",
                (Primitive::Update { .. }, Form::Select) => " as a choice",
                _ => "",
            };
            let inputs = expression.inputs.iter().enumerate().map(|(position, input)| operand(id, position, input));
            let (name, inputs) = (expression.primitive.name(), inputs.collect::<Vec<_>>().join(", "));
            let _ = write!(text, "\n  v{id}: {} {:?} = {name}({inputs}){form}", node.dtype, node.shape);
        }
        for (id, reason) in &kernel.outputs {
            let _ = write!(text, "\n  stores v{id}, because {}", reason.text());
        }
        for id in &kernel.releases {
            let _ = write!(text, "\n  is the last to read v{id}");
        }
    }
    text
}
