"""Other people's window classifiers, such as BirdNET and YAMNet, each in the runtime that it was published for."""
