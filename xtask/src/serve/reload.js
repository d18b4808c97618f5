// Reloads the page after a good build, and shows the error of a failed one.
(() => {
    "use strict";

    const shownBuild = document.currentScript?.dataset.build;
    const notice = document.createElement("pre");
    notice.setAttribute("role", "alert");
    notice.style.cssText = `position: fixed; inset: auto 0 0; z-index: 1000; max-height: 50vh; margin: 0;
        padding: 1em; overflow: auto; white-space: pre-wrap; background: #611; color: #fff`;

    /** @returns {Promise<void>} */
    async function poll() {
        /** @type {{ build: string, error: string | null }} */
        const status = await (await fetch("/__status")).json();
        const message = `The book does not build: ${status.error}`;
        if (status.build !== shownBuild) {
            location.reload();
        } else if (status.error === null) {
            notice.remove();
        } else if (!notice.isConnected || notice.textContent !== message) {
            notice.textContent = message;
            document.body.append(notice);
        }
    }

    /** Keeps asking, more slowly while the server is stopped, so that a restart is noticed. */
    function keepPolling() {
        poll().then(
            () => setTimeout(keepPolling, 250),
            () => setTimeout(keepPolling, 5000),
        );
    }

    keepPolling();
})();
