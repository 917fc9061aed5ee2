"""Real intrusions to replay, each as the techniques that it used."""
