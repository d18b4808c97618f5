//! Prints the table on the book's error page.

use scalewright::{ErrorKind, proto::karpenter::error::Kind};

fn main() {
    println!(
        "| Kind | Status of a call | `errorCode` of an instance | Class | Retried | Karpenter's Create |"
    );
    println!("|---|---|---|---|---|---|");
    for kind in ErrorKind::ALL {
        let (number, code, class) = (kind.grpc_status(), kind.code(), kind.class());
        let status = tonic::Code::from_i32(number);
        let retried = if kind.is_retried() { "yes" } else { "no" };
        let karpenter = match Kind::try_from(kind.karpenter_kind()) {
            Ok(Kind::Unspecified) | Err(_) => "is called again".to_owned(),
            Ok(typed) => format!("`{typed:?}`"),
        };
        println!(
            "| `{kind:?}` | `{status:?}` ({number}) | `{code}` | {class} | {retried} | {karpenter} |"
        );
    }
}
