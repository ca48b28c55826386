//! Lists the protocol's calls, fields and values.

use std::error::Error;
use std::fs;

use protox::Compiler;
use protox::prost_reflect::{FieldDescriptor, Kind, MethodDescriptor};

pub(crate) fn listing() -> Result<String, Box<dyn Error>> {
    let mut compiler = Compiler::new(["../proto"])?;
    for file in fs::read_dir("../proto/trapline/v1")? {
        compiler.open_file(file?.path())?;
    }
    let pool = compiler.descriptor_pool();

    let mut groups = Vec::new();
    for service in pool.services() {
        groups.push(group("service", service.full_name(), service.methods().map(method)));
    }
    for message in pool.all_messages() {
        groups.push(group("message", message.full_name(), message.fields().map(field)));
    }
    for choice in pool.all_enums() {
        let values = choice.values().map(|value| format!("{} = {}", value.name(), value.number()));
        groups.push(group("enum", choice.full_name(), values));
    }
    groups.sort();
    Ok(groups.join("\n"))
}

fn group(kind: &str, name: &str, members: impl Iterator<Item = String>) -> String {
    let members: String = members.map(|member| format!("    {name}.{member}\n")).collect();
    format!("{kind} {name}\n{members}")
}

fn method(method: MethodDescriptor) -> String {
    let stream = |is_stream| if is_stream { "stream " } else { "" };
    let takes = format!("{}{}", stream(method.is_client_streaming()), method.input().name());
    let gives = format!("{}{}", stream(method.is_server_streaming()), method.output().name());
    format!("{}({takes}) returns ({gives})", method.name())
}

fn field(field: FieldDescriptor) -> String {
    let label = match field.containing_oneof() {
        Some(oneof) if oneof.is_synthetic() => ", optional".to_owned(),
        Some(oneof) => format!(", in oneof {}", oneof.name()),
        None if field.is_list() || field.is_map() => ", repeated".to_owned(),
        None => String::new(),
    };
    let kind = match field.kind() {
        Kind::Message(message) => message.name().to_owned(),
        Kind::Enum(choice) => choice.name().to_owned(),
        scalar => format!("{scalar:?}"),
    };
    format!("{} = {}: {kind}{label}", field.name(), field.number())
}
