// The channel from a test file's process to run.js: JSON lines on descriptor 3.
'use strict';

const { writeFileSync } = require('fs');

const CHANNEL_FD = 3;

exports.sendMessage = (message) => writeFileSync(CHANNEL_FD, `${JSON.stringify(message)}\n`);
