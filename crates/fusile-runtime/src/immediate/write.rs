//! Tiny writes, made straight into a buffer that nothing else can see.

use super::{Source, is_tiny};
use crate::lazy::backlog::Backlog;
use crate::lazy::node::{Data, Node, next_version};
use crate::{Device, Lazy, evaluate};
use fusile_ir::{View, element_count, for_each_index};
use std::sync::Arc;

pub fn is_tiny_write(target: &Lazy, view: &View) -> bool {
    is_tiny(element_count(view.shape())) && matches!(target.device(), Ok(None | Some(Device::Cpu)))
}

/// The node of `value`, if nothing else refers to it.
pub(super) fn exclusive(value: &mut Lazy) -> Option<&mut Node> {
    if Arc::strong_count(&value.0) == 1 && Arc::weak_count(&value.0) > 0 {
        // Those of its operands that tracked their readers still refer to it weakly.
        let Node { dtype, shape, home, data, backlog, .. } = &*value.0;
        let (data, backlog) = (data.get()?.clone().into(), Backlog::after(backlog.short_writes));
        *value = Node::without_operands(*dtype, shape.clone(), *home, data, backlog);
    }
    Arc::get_mut(&mut value.0)
}

/// Writes a tiny `value` straight into `target`'s buffer, if nothing else can see that buffer.
pub fn assign(target: &mut Lazy, view: &View, value: &Lazy) -> bool {
    // Waiting would turn a loop over elements into a kernel for each. An error is met again on reading.
    if !is_tiny_write(target, view) || evaluate(&[target, value]).is_err() {
        return false;
    }
    let (Some(source), Some(node)) = (Source::of(value), exclusive(target)) else { return false };
    let written = write(node.data.get_mut().expect("it is computed"), view, &source);
    if written {
        node.version = next_version();
    }
    written
}

pub(super) fn write(target: &mut Data, view: &View, value: &Source) -> bool {
    if let Data::Scalar(only) = target {
        *only = value.read(|_| 0);
        return true;
    }
    let Some((bytes, order)) = target.writable() else { return false };
    let strides = order.strides(view.base_shape());
    for_each_index(view.shape(), |index| {
        let element = value.at(index);
        element.write(&mut bytes[view.offset_of(&strides, index) * element.dtype().size()..]);
    });
    true
}
