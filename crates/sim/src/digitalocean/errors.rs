//! DigitalOcean's error bodies.

use serde::de::DeserializeOwned;
use serde_json::json;

use super::switches::INVALID_AS_400;
use crate::http::Reply;
use crate::world::{Call, Context, Refusal};

pub fn error(status: u16, id: &str, message: &str) -> Reply {
    Reply::json(status, json!({ "id": id, "message": message }))
}

pub fn not_found() -> Reply {
    error(
        404,
        "not_found",
        "The resource you requested could not be found.",
    )
}

pub fn unprocessable(message: &str) -> Reply {
    error(422, "unprocessable_entity", message)
}

pub fn invalid(context: &mut Context, message: &str) -> Reply {
    if context.switches.take_flag(INVALID_AS_400) {
        error(400, "bad_request", message)
    } else {
        unprocessable(message)
    }
}

pub fn too_many_requests() -> Reply {
    error(429, "too_many_requests", "API rate limit exceeded.")
}

pub fn refuse(refusal: Refusal) -> Reply {
    match refusal {
        Refusal::NoSuchRoute => not_found(),
        Refusal::Unauthorized => error(401, "unauthorized", "Unable to authenticate you."),
        Refusal::Forbidden => error(
            403,
            "forbidden",
            "You are not authorized to perform this operation.",
        ),
        Refusal::Throttled(wait) => {
            too_many_requests().with_header("retry-after", wait.as_secs_f64().ceil())
        }
        Refusal::Internal => error(500, "server_error", "Unexpected server-side error"),
        Refusal::Unavailable => error(503, "service_unavailable", "The service is unavailable."),
    }
}

pub fn parse_body<T: DeserializeOwned>(call: &Call) -> Result<T, Reply> {
    serde_json::from_slice(&call.request.body).map_err(|cause| {
        error(
            400,
            "bad_request",
            &format!("error parsing request body: {cause}"),
        )
    })
}
