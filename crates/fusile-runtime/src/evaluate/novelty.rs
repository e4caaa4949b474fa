//! Why a graph had no plan, in the user's terms.

use fusile_ir::graph::{Graph, NodeId, Op};

/// How `graph` differs from the `earlier` one that ended at the same line.
pub fn describe(graph: &Graph, earlier: Option<&Graph>) -> String {
    let Some(earlier) = earlier else { return "it is new".into() };
    let (now, then) = (graph.nodes.len(), earlier.nodes.len());
    if now != then {
        return format!("it has {now} operations and operands, where it had {then}");
    }
    let difference = |id: NodeId| {
        let (now, then, name) = (&graph[id], &earlier[id], graph.name(id));
        Some(match (&now.op, &then.op) {
            _ if name != earlier.name(id) || now.operands != then.operands => {
                format!("its operations differ, from a {name} on")
            }
            _ if now.dtype != then.dtype => {
                format!("a value is {}, where it was {}", now.dtype, then.dtype)
            }
            _ if now.shape.len() != then.shape.len() => {
                format!("a value has {} axes, where it had {}", now.shape.len(), then.shape.len())
            }
            (Op::Input(now), Op::Input(then)) if now != then => {
                "an array lies in memory in another order".into()
            }
            (Op::Scalar(now), Op::Scalar(then)) if now != then => {
                "other scalars are equal to each other".into()
            }
            _ if now.interest != then.interest => "the program holds other values of it".into(),
            _ if now != then => "its sizes and offsets are related in another way".into(),
            _ => return None,
        })
    };
    graph
        .ids()
        .find_map(difference)
        .unwrap_or_else(|| "it is for another device, or its plan was dropped for room".into())
}
