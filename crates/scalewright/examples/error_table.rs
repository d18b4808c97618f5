//! Prints the table on the book's error page.

use scalewright::ErrorKind;

fn main() {
    println!("| Kind | Status of a call | `errorCode` of an instance | Class | Retried |");
    println!("|---|---|---|---|---|");
    for kind in ErrorKind::ALL {
        let (number, code, class) = (kind.grpc_status(), kind.code(), kind.class());
        let status = tonic::Code::from_i32(number);
        let retried = if kind.is_retried() { "yes" } else { "no" };
        println!("| `{kind:?}` | `{status:?}` ({number}) | `{code}` | {class} | {retried} |");
    }
}
