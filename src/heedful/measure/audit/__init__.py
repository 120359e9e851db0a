"""The audit (after arXiv 2606.26083): same words, two deliveries, and the final action is scored."""
