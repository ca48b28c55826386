//! Walking a proper list, for a unit of fuel an element.

use std::task::{Poll, ready};

use trapline_term::{TermRef, View};

use crate::error::{Error, Result};
use crate::slices::{TrapName, burn, in_slices};

/// The part of a list that has not been visited.
pub(crate) struct ListIter<'h>(pub(crate) TermRef<'h>);

impl<'h> ListIter<'h> {
    #[inline]
    pub(crate) fn next(&mut self, fuel: &mut usize) -> Poll<Result<Option<TermRef<'h>>>> {
        ready!(burn(fuel));
        let View::List(mut list) = self.0.view() else {
            return Poll::Ready(Err(Error::badarg("expected a proper list")));
        };
        let item = list.next();
        self.0 = list.rest();
        Poll::Ready(Ok(item))
    }

    /// Calls `each` on every item, until it fails.
    pub(crate) async fn try_for_each(
        mut self,
        name: TrapName,
        mut each: impl FnMut(TermRef<'h>) -> Result<()>,
    ) -> Result<()> {
        in_slices(name, |fuel| {
            while let Some(item) = ready!(self.next(fuel))? {
                each(item)?;
            }
            Poll::Ready(Ok(()))
        })
        .await
    }

    pub(crate) async fn for_each(
        self,
        name: TrapName,
        mut each: impl FnMut(TermRef<'h>),
    ) -> Result<()> {
        let infallible = |item| {
            each(item);
            Ok(())
        };
        self.try_for_each(name, infallible).await
    }

    pub(crate) async fn count(self, name: TrapName) -> Result<usize> {
        let mut len = 0;
        self.for_each(name, |_| len += 1).await?;
        Ok(len)
    }
}
