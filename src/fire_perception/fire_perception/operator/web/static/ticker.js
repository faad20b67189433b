// The polling clock. It runs in a worker because a hidden tab's own timers may fire only once a minute.

setInterval(() => postMessage(null), 250);
