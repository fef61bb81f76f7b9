//! The language server: the protocol around the grammar's analysis.

mod convert;
mod workspace;

use std::process::ExitCode;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::{
    self as lsp,
    notification::{self as notice, Notification as _},
    request::{self as ask, Request as _},
};

use self::workspace::Workspace;
use crate::context::Context;

pub fn serve(context: &Context) -> anyhow::Result<ExitCode> {
    let (connection, threads) = Connection::stdio();
    let client = connection.initialize(serde_json::to_value(capabilities())?)?;
    let root = [&client["workspaceFolders"][0]["uri"], &client["rootUri"]]
        .into_iter()
        .find_map(|uri| convert::path(&uri.as_str()?.parse().ok()?));
    let host = root
        .and_then(|root| context.host.at(&root).ok())
        .unwrap_or_else(|| context.host.clone());
    let mut workspace = Workspace::new(host, context.catalog_options());
    // The protocol wants a failure if the client leaves without `shutdown`.
    let mut code = ExitCode::FAILURE;
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => {
                code = ExitCode::SUCCESS;
                break;
            }
            Message::Request(request) => {
                connection.sender.send(answer(&workspace, request).into())?
            }
            Message::Notification(notification) => {
                for reply in handle_notification(&mut workspace, notification).unwrap_or_default() {
                    connection.sender.send(reply.into())?;
                }
            }
            Message::Response(_) => {}
        }
    }
    drop(connection);
    threads.join()?;
    Ok(code)
}

fn capabilities() -> lsp::ServerCapabilities {
    let sync = lsp::TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(lsp::TextDocumentSyncKind::FULL),
        save: Some(lsp::TextDocumentSyncSaveOptions::Supported(true)),
        ..Default::default()
    };
    lsp::ServerCapabilities {
        text_document_sync: Some(sync.into()),
        completion_provider: Some(lsp::CompletionOptions {
            trigger_characters: Some(vec![".".into(), "{".into()]),
            ..Default::default()
        }),
        hover_provider: Some(true.into()),
        definition_provider: Some(lsp::OneOf::Left(true)),
        document_symbol_provider: Some(lsp::OneOf::Left(true)),
        ..Default::default()
    }
}

fn answer(workspace: &Workspace, request: Request) -> Response {
    match request.method.as_str() {
        ask::Completion::METHOD => respond::<ask::Completion>(request, |params| {
            workspace
                .complete(&params.text_document_position)
                .map(Into::into)
        }),
        ask::HoverRequest::METHOD => respond::<ask::HoverRequest>(request, |params| {
            workspace.hover(&params.text_document_position_params)
        }),
        ask::GotoDefinition::METHOD => respond::<ask::GotoDefinition>(request, |params| {
            workspace
                .definition(&params.text_document_position_params)
                .map(Into::into)
        }),
        ask::DocumentSymbolRequest::METHOD => {
            respond::<ask::DocumentSymbolRequest>(request, |params| {
                workspace.outline(&params.text_document.uri).map(Into::into)
            })
        }
        method => Response::new_err(
            request.id,
            ErrorCode::MethodNotFound as i32,
            format!("{method} is not supported"),
        ),
    }
}

fn respond<R: ask::Request>(
    request: Request,
    handle: impl FnOnce(R::Params) -> R::Result,
) -> Response {
    match serde_json::from_value(request.params) {
        Ok(params) => Response::new_ok(request.id, handle(params)),
        Err(error) => Response::new_err(
            request.id,
            ErrorCode::InvalidParams as i32,
            error.to_string(),
        ),
    }
}

/// What to tell the client in return. A notification that can't be read has nobody to complain to.
fn handle_notification(
    workspace: &mut Workspace,
    notification: Notification,
) -> Option<Vec<Notification>> {
    fn read<N: notice::Notification>(notification: Notification) -> Option<N::Params> {
        notification.extract(N::METHOD).ok()
    }
    let mut fault = None;
    let published = match notification.method.as_str() {
        notice::DidOpenTextDocument::METHOD => {
            let document = read::<notice::DidOpenTextDocument>(notification)?.text_document;
            fault = workspace.reload();
            vec![workspace.update(document.uri, &document.text, document.version)]
        }
        notice::DidChangeTextDocument::METHOD => {
            let mut params = read::<notice::DidChangeTextDocument>(notification)?;
            vec![workspace.update(
                params.text_document.uri,
                &params.content_changes.pop()?.text,
                params.text_document.version,
            )]
        }
        // The saved file may be a skill that others use, or an agent that they name.
        notice::DidSaveTextDocument::METHOD => {
            fault = workspace.reload();
            workspace.update_all()
        }
        notice::DidCloseTextDocument::METHOD => {
            vec![
                workspace.close(
                    read::<notice::DidCloseTextDocument>(notification)?
                        .text_document
                        .uri,
                ),
            ]
        }
        _ => return None,
    };
    let fault = fault.map(|message| {
        Notification::new(
            notice::ShowMessage::METHOD.into(),
            lsp::ShowMessageParams {
                typ: lsp::MessageType::WARNING,
                message,
            },
        )
    });
    Some(
        fault
            .into_iter()
            .chain(
                published.into_iter().map(|params| {
                    Notification::new(notice::PublishDiagnostics::METHOD.into(), params)
                }),
            )
            .collect(),
    )
}
