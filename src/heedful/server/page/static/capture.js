// Hands the microphone to the page 100 ms at a time, as 16-bit samples with their level.
registerProcessor("capture", class extends AudioWorkletProcessor {
  samples = new Int16Array(sampleRate / 10);
  filled = 0;
  energy = 0;

  process([[input = []]]) {
    for (const value of input) {
      this.samples[this.filled++] = Math.max(-1, Math.min(1, value)) * 32767;
      this.energy += value * value;
      if (this.filled === this.samples.length) {
        this.port.postMessage({ samples: this.samples.slice(), level: Math.sqrt(this.energy / this.filled) });
        this.filled = this.energy = 0;
      }
    }
    return true;
  }
});
