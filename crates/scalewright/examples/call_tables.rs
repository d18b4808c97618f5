//! Prints a table for the book's page of calls: `overview`, or the fields of a call or a message.

use std::error::Error;

use prost::Message;
use prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet,
    ServiceDescriptorProto, field_descriptor_proto::Label,
};

// A comment's path is made of field numbers from descriptor.proto.
const FILE_MESSAGE: i32 = 4;
const FILE_SERVICE: i32 = 6;
const MESSAGE_FIELD: i32 = 2;
const SERVICE_METHOD: i32 = 2;

fn main() -> Result<(), Box<dyn Error>> {
    let name = std::env::args().nth(1).unwrap_or_default();
    let files = FileDescriptorSet::decode(scalewright::proto::FILE_DESCRIPTOR_SET)?.file;
    let file = files.iter().find(|file| !file.service.is_empty());
    let file = file.ok_or("no file has a service")?;
    let service = &file.service[0];
    if name == "overview" {
        print_overview(file, service);
        return Ok(());
    }

    let parts = match service.method.iter().find(|method| method.name() == name) {
        Some(method) => vec![
            ("request", short(method.input_type())),
            ("response", short(method.output_type())),
        ],
        None => vec![(name.as_str(), name.as_str())],
    };
    println!("| In | Field | Number | Type | Note |\n|---|---|---|---|---|");
    for (part, message) in parts {
        print_fields(file, part, message)?;
    }
    Ok(())
}

fn print_overview(file: &FileDescriptorProto, service: &ServiceDescriptorProto) {
    println!("| Call | In short |\n|---|---|");
    for (index, method) in (0..).zip(&service.method) {
        let summary = comment(file, &[FILE_SERVICE, 0, SERVICE_METHOD, index]);
        let name = method.name();
        println!("| [{name}](#{}) | {summary} |", name.to_lowercase());
    }
}

fn print_fields(file: &FileDescriptorProto, part: &str, name: &str) -> Result<(), String> {
    let (position, message) = (0..)
        .zip(&file.message_type)
        .find(|(_, message)| message.name() == name)
        .ok_or(format!("there is no call or message named `{name}`"))?;
    if message.field.is_empty() {
        println!("| {part} | no fields | | | |");
    }
    for (index, field) in (0..).zip(&message.field) {
        let note = comment(file, &[FILE_MESSAGE, position, MESSAGE_FIELD, index]);
        let (name, number, kind) = (field.name(), field.number(), type_of(message, field));
        println!("| {part} | `{name}` | {number} | `{kind}` | {note} |");
    }
    Ok(())
}

fn type_of(message: &DescriptorProto, field: &FieldDescriptorProto) -> String {
    let name = match field.type_name() {
        "" => format!("{:?}", field.r#type()).to_lowercase(),
        // Two packages have a Duration, so imported types keep their package.
        imported if !imported.contains(".externalgrpc.") => {
            let imported = imported.trim_start_matches(".scalewright");
            imported.trim_start_matches('.').to_owned()
        }
        own => short(own).to_owned(),
    };
    let map_entry = message.nested_type.iter().find(|nested| {
        nested.name() == name && nested.options.as_ref().is_some_and(|o| o.map_entry())
    });
    match map_entry {
        Some(entry) => {
            let (key, value) = (&entry.field[0], &entry.field[1]);
            format!("map<{}, {}>", type_of(entry, key), type_of(entry, value))
        }
        None if field.label() == Label::Repeated => format!("repeated {name}"),
        None => name,
    }
}

fn comment(file: &FileDescriptorProto, path: &[i32]) -> String {
    let mut locations = file.source_code_info.iter().flat_map(|info| &info.location);
    let location = locations.find(|location| location.path == path);
    let text = location.map_or("", |location| location.leading_comments());
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn short(full_name: &str) -> &str {
    full_name.rsplit('.').next().unwrap_or(full_name)
}
