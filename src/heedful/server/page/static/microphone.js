// Opens the microphone. `onChunk` gets 16-bit samples at 16 kHz, with their level.
export async function openMicrophone(onChunk) {
  // Noise suppression and gain control would change the very things that are listened for.
  const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: false, autoGainControl: false };
  const context = new AudioContext({ sampleRate: 16_000 });
  let stream, node;

  function close() {
    if (node) node.port.onmessage = null;
    stream?.getTracks().forEach((track) => track.stop());
    context.close();
  }

  try {
    await context.audioWorklet.addModule("/page/capture.js"); // first, or words said meanwhile would be lost
    stream = await navigator.mediaDevices.getUserMedia({ audio });
    node = new AudioWorkletNode(context, "capture");
    node.port.onmessage = ({ data }) => onChunk(data);
    context.createMediaStreamSource(stream).connect(node);
  } catch (error) {
    close();
    throw error;
  }
  return { close };
}
